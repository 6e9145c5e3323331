"""Prints a price with ebest. Then it subscribes to each stock that stdin names."""

import asyncio
import sys

import ebest
from app_keys import appkey, appsecretkey


async def main() -> None:
    api = ebest.OpenApi()
    if not await api.login(appkey, appsecretkey):
        sys.exit(str(api.last_message))
    response = await api.request("t1102", {"t1102InBlock": {"shcode": "005930"}})
    print(response.body["t1102OutBlock"]["price"], flush=True)

    api.on_realtime.connect(lambda _, code, stock, data: print("tick of", stock, flush=True))
    while stock := await asyncio.to_thread(sys.stdin.readline):
        await api.add_realtime("S3_", stock.strip())
    await api.close()


asyncio.run(main())
