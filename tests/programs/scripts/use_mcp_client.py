"""An MCP host on the official SDK: `use_mcp_client.py ENTRY CALLS`.

ENTRY is what `bearerd setup` printed, and CALLS a JSON list of [tool, arguments]. It starts the
entry's server, and prints a JSON list of the texts that a model would be given.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main() -> None:
    (entry,) = json.loads(sys.argv[1])["mcpServers"].values()
    # The keys, which a user adds to the entry's `env`, are in this environment.
    env = {**os.environ, **entry.get("env", {})}
    server = StdioServerParameters(command=entry["command"], args=entry["args"], env=env)
    texts: list[str] = []
    async with Client(server) as client:
        for tool, arguments in json.loads(sys.argv[2]):
            result = await client.call_tool(tool, arguments)
            texts.append("".join(part.text for part in result.content if part.type == "text"))
    print(json.dumps(texts))


asyncio.run(main())
