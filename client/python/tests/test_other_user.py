"""Real sockets of real users. Only root outside a user namespace can run this."""

import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import pytest

import bearerd
from bearerd.errors import WrongUserError

OURS, ROOT, STRANGER = 65533, 0, 65534


@pytest.mark.parametrize("owner", [OURS, ROOT, STRANGER])
def test_a_client_talks_to_its_own_user_and_root_alone(
    home: Path, connect: Callable[..., bearerd.Client], owner: int
) -> None:
    def answer() -> None:
        with listener.accept()[0] as caller:
            heard.append(caller.recv(100))
            if heard[0]:
                caller.sendall(b'{"ok":true,"text":"kept"}\n')

    heard: list[bytes] = []
    home.chmod(0o777)
    slot = connect(env={"BEARERD_SOCKET": str(home / "s")}).store("slot")
    try:
        os.seteuid(STRANGER)
    except OSError:
        pytest.skip("only root can listen as another user")
    try:
        os.seteuid(ROOT)
        os.seteuid(owner)
        with socket.create_server(str(home / "s"), family=socket.AF_UNIX) as listener:
            (home / "s").chmod(0o777)
            os.seteuid(ROOT)
            os.seteuid(OURS)
            server = threading.Thread(target=answer, daemon=True)
            server.start()
            if owner == STRANGER:
                with pytest.raises(WrongUserError, match="--user"):
                    slot.load()
            else:
                assert slot.load() == "kept"
            server.join(30)
    finally:
        os.seteuid(ROOT)
    assert bool(heard[0]) == (owner != STRANGER)
