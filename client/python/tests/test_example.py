"""The example server, driven over stdio by the official client."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

import bearerd
from conftest import ROOT


def quotes(env, *steps):
    """The result of a call after each step."""
    server = StdioServerParameters(
        command=sys.executable,
        args=[str(ROOT / "examples/python/server.py")],
        env=env | {"PYTHONPATH": str(Path(bearerd.__file__).parents[1])},
    )

    async def drive():
        results = []
        async with Client(server) as client:
            for step in steps:
                step()
                results.append(await client.call_tool("quote", {"code": "005930"}))
        return results

    return asyncio.run(drive())


def test_quotes_go_on_through_a_crash_and_a_rival(world):
    results = quotes(world.env, world.counts, world.kill, world.rival)
    assert [result.structured_content["price"] for result in results] == [71000] * 3
    assert (world.counts()["issuances"], world.counts()["refusals"]) == (3, 1)


def test_refused_keys_reach_the_result_without_a_credential(world):
    secret = "wrongSecretThatOpensNothing00000"
    [result] = quotes(world.env | {"LS_APPSECRETKEY": secret}, world.counts)
    said = result.model_dump_json()
    assert result.is_error
    assert "bad_credentials" in said
    assert "LS_APPSECRETKEY" in said
    assert secret not in said
    assert world.env["LS_APPKEY"] not in said
