//! A watcher learns of each new token, and costs nothing in between.

mod client;
mod command;
mod daemon;
