"""Prints a price with programgarden-finance, which has no setting for its origin."""

import os

from programgarden_finance import LS, t1102
from programgarden_finance.ls.config import URLS

origin = URLS.LS_URL
for name, url in list(vars(URLS).items()):
    if isinstance(url, str) and url.startswith(origin):
        setattr(URLS, name, os.environ["LS_BASEURL"] + url.removeprefix(origin))

ls = LS()
ls.login(appkey=os.environ["LS_APPKEY"], appsecretkey=os.environ["LS_APPSECRETKEY"])
print(ls.korea_stock().market().t1102(t1102.T1102InBlock(shcode="005930")).req().block.price)
