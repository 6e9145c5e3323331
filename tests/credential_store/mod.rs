//! Credential stores hold opaque text, and the daemon's document in them is never silently lost.

#[cfg(unix)]
mod commands;
mod document;
#[cfg(target_os = "linux")]
mod full_disk;
mod library;
mod scene;
mod slots;
#[cfg(unix)]
mod stopping;
