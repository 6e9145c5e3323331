//! The calls that programs make with a credential's token: when each may be sent, and their log.

mod budgets;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod history;
mod journal;
mod log;
mod pacer;

pub use budgets::Budgets;
pub use log::CallLog;
