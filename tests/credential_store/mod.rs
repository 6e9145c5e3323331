//! Credential stores hold opaque text, and the daemon's document in them is never silently lost.

#[cfg(unix)]
mod commands;
mod crashes;
mod damage;
mod document;
#[cfg(target_os = "linux")]
mod full_disk;
mod lending;
mod library;
mod mistakes;
mod other_values;
#[cfg(unix)]
mod places;
pub mod scene;
mod sharing;
mod slots;
#[cfg(unix)]
mod stopping;
