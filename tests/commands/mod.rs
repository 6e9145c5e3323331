//! Each command's output and exit code.

mod config;
mod doctor;
mod pasted;
mod revoke_and_forget;
mod serve;
mod setup;
mod start_and_stop;
mod status;
mod token;
mod usage;
