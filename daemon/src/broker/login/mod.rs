//! MCP logins. Their tokens go through the same slot and policy as any other; this adds the
//! document that they are kept in, and the flow that gets the first one.

mod entry;
mod flow;
mod grant;
mod logins;
mod pending;
mod recheck;
mod refresh;
mod status;

pub use logins::Logins;
