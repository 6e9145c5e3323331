"""Prints a page of a host that is no broker's, with urllib, requests and aiohttp."""

import asyncio
from urllib.request import urlopen

import aiohttp
import requests

URL = "https://unrelated.test/page"


async def with_aiohttp() -> str:
    async with aiohttp.ClientSession(trust_env=True) as session, session.get(URL) as response:
        return await response.text()


print(urlopen(URL).read().decode(), requests.get(URL).text, asyncio.run(with_aiohttp()))
