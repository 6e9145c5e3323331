"""Prints a quote with nhplug, which loads a `.env` and keeps its token on disk."""

from nhplug import call

print(call("/krstock/quote/v1/currentPrice", {"iem_cd": "005930", "market_cd": "KRX"}))
