"""A host on the official Python SDK. Like client.js, it calls each tool and prints what it saw.

client.py legacy|auto COMMAND...
"""

import asyncio
import hashlib
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import CreateMessageResult, ElicitResult, TextContent


async def answer_as_user(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "세종"})


async def answer_as_model(context: object, params: object) -> CreateMessageResult:
    return CreateMessageResult(role="assistant", model="stand-in", content=TextContent(text="yes"))


async def use_tools(client: Client) -> dict[str, object]:
    steps: list[float] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(progress)

    async def call(name: str, **arguments: object) -> str:
        [content] = (await client.call_tool(name, arguments, progress_callback=note)).content
        assert isinstance(content, TextContent)
        return content.text

    tools = (await client.list_tools()).tools
    large = await call("repeat", text="0123456789abcdefg한", times=1_000_000)
    return {
        "version": client.protocol_version,
        "tools": sorted(tool.name for tool in tools),
        "large": hashlib.sha256(large.encode()).hexdigest(),
        "count": await call("count"),
        "greet": await call("greet"),
        "quote": await call("quote"),
        "concurrent": await asyncio.gather(
            *(call("repeat", text="a\n", times=n) for n in (1, 2, 3))
        ),
        "progress": steps,
    }


async def main(mode: str, command: str, *args: str) -> None:
    bridge = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(
        bridge, mode=mode, elicitation_callback=answer_as_user, sampling_callback=answer_as_model
    ) as client:
        print(json.dumps(await use_tools(client)))


asyncio.run(main(*sys.argv[1:]))
