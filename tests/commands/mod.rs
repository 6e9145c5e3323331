//! Each command's output and exit code.

mod doctor;
mod pasted;
mod revoke_and_forget;
mod serve;
mod start_and_stop;
mod status;
mod token;
mod usage;
