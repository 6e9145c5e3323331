"""An MCP server for LS증권 with one tool. It reads no key and no secret: bearerd has them.

pip install ./client/python mcp && python examples/python/server.py
"""

from typing import Annotated, Any

import httpx2
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

import bearerd.aio
import bearerd.httpx2

server = MCPServer("ls-quote", log_level="WARNING")
ls = httpx2.AsyncClient(auth=bearerd.httpx2.Auth("ls"), timeout=10)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def quote(
    code: Annotated[str, Field(pattern="^[0-9A-Za-z]{6}$", description="Such as 005930")],
) -> dict[str, Any]:
    """The current price of a Korean stock, in won."""
    try:
        origin = (await bearerd.aio.fetch("ls")).origin
        response = await ls.post(
            f"{origin}/stock/market-data",
            headers={"tr_cd": "t1102", "tr_cont": "N"},
            json={"t1102InBlock": {"shcode": code.upper()}},
        )
    except bearerd.Error as error:
        # Its message names the remedy, and never holds a credential.
        raise ToolError(f"{error.code}: {error}") from None
    except httpx2.HTTPError as error:
        raise ToolError(f"LS did not answer ({type(error).__name__}); try again") from None
    try:
        return dict(response.json()["t1102OutBlock"])
    except (ValueError, LookupError, TypeError):
        # The body is not passed on, since it can repeat what was sent.
        raise ToolError(
            f"LS gave no quote (HTTP {response.status_code}); check the code, or try again"
        ) from None


if __name__ == "__main__":
    server.run()
