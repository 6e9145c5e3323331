"""The built wheel outside the checkout, and a library from PyPI. `.ci/python` prepares both."""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from conftest import ROOT

PROGRAMGARDEN = """
import sys, bearerd
from programgarden_finance.ls.config import URLS
for name, url in list(vars(URLS).items()):
    if isinstance(url, str) and "://" in url:
        setattr(URLS, name, bearerd.fetch("ls").origin + "/" + "/".join(url.split("/")[3:]))
from programgarden import log_in, price
ls = log_in()
for _ in sys.stdin:
    print(price(ls, "005930"), flush=True)
"""


@pytest.mark.parametrize("layout", ["venv", "target"])
def test_the_wheel_is_the_whole_installation(world, layout):
    place = world.home / "설치 folder"
    env = {name: value for name, value in world.env.items() if name != "BEARERD_BIN"}
    env["PATH"] = str(world.home / "nothing")
    if layout == "venv":
        subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", place])
        python, options = place / "bin/python", []
    else:
        python, options = Path(sys.executable).resolve(), ["--target", place]
        env["PYTHONPATH"] = str(place)
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-index"]
    subprocess.check_call([*pip, *options, os.environ["BEARERD_WHEEL"]], cwd=world.home)
    code = "import bearerd; print(bearerd.token('ls')); print(bearerd.status()['program'])"
    printed = subprocess.check_output([python, "-c", code], env=env, cwd=world.home)
    assert printed == world.run("token").stdout + bytes(place.resolve() / "bin/bearerd") + b"\n"


def test_the_wheel_is_typed_and_holds_no_bytecode():
    with ZipFile(os.environ["BEARERD_WHEEL"]) as wheel:
        assert "bearerd/py.typed" in wheel.namelist()
        assert not [name for name in wheel.namelist() if name.endswith(".pyc")]


@pytest.mark.parametrize("licence", ["LICENSE-APACHE", "LICENSE-MIT"])
def test_the_wheel_carries_the_licence(licence):
    with ZipFile(os.environ["BEARERD_WHEEL"]) as wheel:
        [name] = [name for name in wheel.namelist() if name.endswith(f"/{licence}")]
        assert wheel.read(name) == (ROOT / licence).read_bytes()


def test_programgarden_needs_no_secret_and_outlives_a_rival(world):
    world.run("token")
    env = {name: value for name, value in world.env.items() if not name.startswith("LS_")}
    env["PYTHONPATH"] = f"{ROOT}/client/python:{ROOT}/examples/python"
    command = [os.environ["PROGRAMGARDEN_PYTHON"], "-c", PROGRAMGARDEN]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, cwd=world.home, text=True, **pipes) as bot:
        for trouble in world.counts, world.rival:
            trouble()
            print(file=bot.stdin, flush=True)
            assert bot.stdout.readline() == "71000\n"
    counts = world.counts()
    assert (counts["attempts"], counts["refusals"]) == (3, 1)
