//! The calls that programs make with a credential's token: when each may be sent.

mod budgets;
mod history;
mod journal;
mod pacer;

pub use budgets::Budgets;
