//! An MCP server for LS with one tool. It reads no key and no secret: bearerd has them.

mod ls;

use std::sync::Arc;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServiceExt, schemars, tool, tool_router};
use serde::Deserialize;
use serde_json::json;

use ls::Ls;

#[derive(Deserialize, schemars::JsonSchema)]
struct Stock {
    /// The six-character stock code, such as 005930.
    code: String,
}

#[derive(Clone)]
struct Quotes(Arc<Ls>);

#[tool_router(server_handler)]
impl Quotes {
    /// An `Err` becomes a tool result with `isError`, so the model can pass the remedy on.
    #[tool(description = "The current price of a Korean stock", annotations(read_only_hint = true))]
    async fn quote(&self, Parameters(Stock { code }): Parameters<Stock>) -> Result<String, String> {
        let code = code.trim().to_ascii_uppercase();
        if code.len() != 6 || !code.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err("give a six-character stock code, such as 005930".into());
        }
        let input = json!({"t1102InBlock": {"shcode": code}});
        let output = self.0.call("/stock/market-data", "t1102", &input).await;
        output.map(|block| block.to_string()).map_err(|error| format!("{error:#}"))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with just a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Quotes(Arc::new(Ls::new()?)).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
