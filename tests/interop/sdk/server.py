"""A server on the official Python SDK, which speaks both eras. It prints its URL."""

import socket
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.types import CreateMessageResult, SamplingMessage, TextContent
from pydantic import BaseModel

server = MCPServer("python", log_level="WARNING")


class Person(BaseModel):
    name: str


def ask_user() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


def ask_model() -> Sample:
    prompt = SamplingMessage(role="user", content=TextContent(text="Say a word"))
    return Sample([prompt], max_tokens=9)


@server.tool(structured_output=False)
def repeat(text: str, times: int) -> str:
    return text * times


@server.tool()
async def count(context: Context) -> str:
    for step in (1, 2, 3):
        await context.report_progress(step, 3)
    return "counted"


@server.tool()
def greet(person: Annotated[Person, Resolve(ask_user)]) -> str:
    return f"Hello, {person.name}"


@server.tool()
def quote(reply: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
    assert isinstance(reply.content, TextContent)
    return f"The model says {reply.content.text}"


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
