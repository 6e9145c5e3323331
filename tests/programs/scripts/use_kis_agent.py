"""Prints a price and a websocket key with kis-agent."""

import os

from kis_agent import Agent

agent = Agent(
    app_key=os.environ["KIS_APP_KEY"],
    app_secret=os.environ["KIS_APP_SECRET"],
    base_url=os.environ["KIS_BASE_URL"],
    account_no="12345678",
    account_code="01",
)
print(agent.get_stock_price("005930")["output"]["stck_prpr"])
print(agent.client.get_ws_approval_key())
