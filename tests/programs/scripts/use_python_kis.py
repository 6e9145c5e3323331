"""Prints a price with python-kis. The keys are in a YAML file, and the token is kept on disk."""

from pathlib import Path

import yaml
from pykis import PyKis

keys = yaml.safe_load(Path("keys.yaml").read_text())
kis = PyKis(
    id="someone",
    account="12345678-01",
    appkey=keys["appkey"],
    secretkey=keys["secretkey"],
    keep_token=True,
)
print(int(kis.stock("005930").quote().price))
