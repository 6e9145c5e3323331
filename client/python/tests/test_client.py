"""Both clients against the real daemon."""

import os
import pickle
import subprocess
import sys
import time

import pytest

from bearerd import _unix, errors
from conftest import script


def test_the_command_runs_once_and_then_the_socket_serves(world, connect):
    log = world.home / "runs"
    program = script(world.home / "logged", f'echo "$@" >> {log}; exec "$BEARERD_BIN" "$@"')
    client = connect(env=world.env, program=program)
    token = client.fetch("ls")
    assert {client.token(name) for name in ("ls", "ls", token.id)} == {token.access_token}
    assert log.read_text() == "token --json -- ls\n"
    assert (token.origin, token.market) == (world.origin, "virtual")
    assert token.access_token not in f"{token} {token!r}"
    assert client.token() == token.access_token
    assert world.counts()["issuances"] == 1


def test_two_lines_get_a_token_and_leave_stdin_alone(world):
    code = "import bearerd; print(bearerd.token('ls')); print(input())"
    env = world.env | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], input=b"mine\n", env=env)
    assert printed == world.run("token").stdout + b"mine\n"


def test_a_crash_costs_no_issuance(world, connect):
    client = connect(env=world.env)
    first = client.token("ls")
    assert client.token("ls") == first
    world.kill()
    assert client.token("ls") == first
    assert world.counts()["issuances"] == 1


def test_a_refused_token_is_replaced_once_by_socket_or_command(world, connect):
    client = connect(env=world.env)
    first = client.fetch("ls")
    second = client.token("ls", refused=first)
    assert client.token("ls", refused=first.access_token) == second != first.access_token
    world.kill()
    assert client.token("ls", refused=second) != second
    assert world.counts()["issuances"] == 3


def test_the_daemon_judges_even_after_a_crash(world, connect):
    client = connect(env=world.env)
    token = client.fetch("ls")
    assert not client.is_refusal(token, 500, b"\xff plain trouble")
    world.kill()
    assert client.is_refusal(token, 200, '{"rsp_cd":"IGW00121"}')


def test_turns_come_from_the_shared_budget_even_after_a_crash(world, connect):
    (world.home / "config.toml").write_text("[limits.ls]\nCSPAT00601 = 0.01")
    client, other = connect(env=world.env), connect(env=world.env)
    token = client.pace("ls", "t1102")
    world.kill()
    assert other.pace(None, "t1102") == token
    assert client.pace("ls", "CSPAT00601") == token
    with pytest.raises(errors.RateLimitedError):
        other.pace(None, "CSPAT00601")
    calls = client.status()["accounts"][0]["calls"]
    assert calls == {"granted": 2, "waited": 0, "refused": 1, "too_fast": 0}


def test_an_order_that_waited_for_the_command_gets_no_late_turn(world, connect):
    program = script(world.home / "slow", 'sleep 6; exec "$BEARERD_BIN" "$@"')
    with pytest.raises(errors.RateLimitedError, match="too late"):
        connect(env=world.env, program=program).pace("ls", "CSPAT00601")


def test_status_starts_nothing(world, connect):
    client = connect(env=world.env)
    with pytest.raises(errors.NoDaemonError):
        client.status()
    token = client.fetch("ls")
    for asker in client, connect(env=world.env):
        assert [account["id"] for account in asker.status()["accounts"]] == [token.id]
    world.kill()
    with pytest.raises(errors.NoDaemonError):
        client.status()


def test_refused_keys_are_a_typed_error(world, connect):
    with pytest.raises(errors.BadCredentialsError) as caught:
        connect(env=world.env | {"LS_APPSECRETKEY": "wrong" * 6}).token("ls")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.issuer_code) == ("bad_credentials", "IGW00105")
    assert copy.retry_after > 0


@pytest.mark.parametrize("name", ["nobody", "--help", "$(id)", "a\0b", "\ud800"])
def test_an_odd_name_is_an_error(world, connect, name):
    with pytest.raises((errors.UnknownAccountError, errors.BadRequestError)):
        connect(env=world.env).token(name)


def test_a_slot_keeps_any_text_through_a_crash(world, connect):
    store = connect(env=world.env).store("-notes")
    assert store.load() is None
    for text in "", "\0" * (128 << 10), '{"a":"토큰"}\r\n\u2028':
        store.save(text)
        assert store.load() == text
    for unfit in "x" * (129 << 10), "x" * (2 << 20), "\ud800":
        with pytest.raises(errors.BadRequestError):
            store.save(unfit)
    world.kill()
    assert store.load() == text
    store.save(None)
    assert store.load() is None


def test_a_watcher_hears_each_token_once_through_a_crash(world, connect):
    client = connect(env=world.env)
    tokens = client.watch("ls")
    heard = next(tokens)
    for trouble in world.counts, world.counts, world.kill:
        trouble()
        fresh = client.fetch("ls", refused=heard)
        heard = next(tokens)
        assert heard == fresh


def test_a_failure_that_will_not_pass_ends_a_watch(world, connect):
    with pytest.raises(errors.UnknownAccountError):
        next(connect(env=world.env).watch("nobody"))


@pytest.mark.parametrize(
    ("text", "error", "remedy"),
    [
        (None, errors.BadSetupError, "BEARERD_BIN"),
        ("echo usage; exit 2", errors.BadSetupError, "recent bearerd"),
        ("echo '{'", errors.NoAnswerError, "cannot be read"),
        ("exec sleep 600", errors.NoAnswerError, "within 2 s"),
    ],
)
def test_a_missing_wrong_or_hung_program_is_a_clear_error(home, connect, text, error, remedy):
    program = script(home / "program", text) if text else home / "missing"
    with pytest.raises(error, match=remedy):
        connect(env={"BEARERD_BIN": f' "{program}"\r'}, timeout=2).token("ls")


def test_a_hung_daemon_is_an_error_and_its_late_reply_reaches_nobody(world, connect):
    world.run("token")
    client = connect(env=world.env, timeout=3)
    token = client.token("ls")
    client.status()
    began = time.monotonic()
    with world.frozen(), pytest.raises(errors.NoAnswerError, match="within 3 s"):
        client.status()
    assert time.monotonic() - began < 30
    assert client.token("ls") == token


@pytest.mark.parametrize(("peer", "is_trusted"), [(1000, True), (0, True), (1001, False)])
def test_only_a_daemon_of_this_user_or_root_is_told_anything(
    world, connect, monkeypatch, peer, is_trusted
):
    client = connect(env=world.env)
    token = client.token("ls")
    # The suite's namespace has one user, so the real peer stands for each of them.
    peer_uid = _unix._peer_uid
    monkeypatch.setattr(_unix, "_peer_uid", lambda it: peer_uid(it) - os.getuid() + peer)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    if is_trusted:
        assert client.token("ls", refused=token) != token
        return
    with pytest.raises(errors.WrongUserError, match="--user"):
        client.token("ls", refused=token)
    assert world.counts()["issuances"] == 1
