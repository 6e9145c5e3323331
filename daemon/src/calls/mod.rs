//! The calls that programs make with a credential's token: when each may be sent, and their log.

mod budgets;
mod history;
mod journal;
mod log;
mod pacer;

pub use budgets::Budgets;
pub use log::CallLog;
