"""Reaches a host whose root only certifi's file has, with requests and with aiohttp."""

import asyncio
import ssl

import aiohttp
import certifi
import requests

URL = "https://unrelated.test/page"


async def with_aiohttp() -> str:
    roots = ssl.create_default_context(cafile=certifi.where())
    async with aiohttp.ClientSession() as session, session.get(URL, ssl=roots) as response:
        return await response.text()


print(requests.get(URL).status_code, asyncio.run(with_aiohttp()))
