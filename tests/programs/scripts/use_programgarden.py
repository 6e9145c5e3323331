"""Prints a price twice with programgarden-finance: by requests, and by aiohttp."""

import asyncio
import os

from programgarden_finance import LS, t1102

ls = LS()
ls.login(appkey=os.environ["LS_APPKEY"], appsecretkey=os.environ["LS_APPSECRETKEY"])
market, stock = ls.korea_stock().market(), t1102.T1102InBlock(shcode="005930")
print("blocking", market.t1102(stock).req().block.price)
print("async", asyncio.run(market.t1102(stock).req_async()).block.price)
