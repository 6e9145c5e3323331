//! The rules of docs/architecture.md, read off the source.

mod circles;
mod error_texts;
mod layers;
mod source;
