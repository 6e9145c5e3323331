"""The wire examples that every client shares, against a scripted socket."""

import json
import socket
import threading
import time
from contextlib import nullcontext, suppress

import httpx
import pytest

import bearerd.httpx
from bearerd import errors
from conftest import ROOT, script

EXAMPLES = json.loads((ROOT / "tests/wire-examples.json").read_text(encoding="utf-8"))
BUSY = {"ok": False, "error": {"code": "busy", "message": "full"}}


class Scripted:
    def __init__(self, home, listener):
        self.requests, self.answers, self.log = [], [], home / "runs"
        reply = json.dumps(EXAMPLES["command"]["reply"] | {"endpoint": listener.getsockname()})
        self.program = script(home / "program", f"echo \"$@\" >> {self.log}; echo '{reply}'")
        threading.Thread(target=self.accept, args=(listener,), daemon=True).start()

    def accept(self, listener):
        with suppress(OSError):
            while connection := listener.accept()[0]:
                threading.Thread(target=self.serve, args=(connection,), daemon=True).start()

    def serve(self, connection):
        with suppress(OSError), connection, connection.makefile("rb") as lines:
            for line in lines:
                self.requests.append(json.loads(line))
                if not (answer := self.answers.pop(0)):
                    return
                connection.sendall(answer)

    def play(self, name, call):
        example = EXAMPLES[name]
        self.answers.append(lines(example["reply"], *example.get("later", [])))
        try:
            return call()
        finally:
            assert untimed(self.requests[-1]) == untimed(example["request"])


def untimed(request: dict[str, object]) -> dict[str, object]:
    return {name: type(it) if name == "waited_ms" else it for name, it in request.items()}


def lines(*replies):
    return "".join(json.dumps(reply, ensure_ascii=False) + "\n" for reply in replies).encode()


@pytest.fixture
def daemon(home):
    with socket.create_server(str(home / "s"), family=socket.AF_UNIX) as listener:
        yield Scripted(home, listener)
        listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def client(daemon, connect):
    client = connect(program=daemon.program, env={})
    assert client.token("ls") == "first-token"
    assert daemon.log.read_text().split() == EXAMPLES["command"]["arguments"]
    return client


def test_tokens_verdicts_and_status(daemon, client):
    token = daemon.play("token", lambda: client.fetch("ls"))
    fields = EXAMPLES["token"]["reply"] | {"call_headers": ("tr_cd",)}
    del fields["expires_in"]
    assert {name: getattr(token, name, True) for name in fields} == fields
    assert daemon.play("refused", lambda: client.token("ls", refused=token)) == "second-token"
    assert daemon.play("unknown_fields", lambda: client.fetch("ls")).market is None
    assert daemon.play("pace", lambda: client.pace("ls", "t1102")) == token
    body = EXAMPLES["judge_refused"]["request"]["body"].encode()
    assert daemon.play("judge_refused", lambda: client.is_refusal(token, 500, body))
    assert not daemon.play("judge_not_refused", lambda: client.is_refusal(token, 500, b"x" * 4097))
    assert daemon.play("status", client.status) == EXAMPLES["status"]["reply"]


def test_an_auth_shows_the_daemon_no_query_and_only_the_listed_headers(daemon: Scripted) -> None:
    auth = bearerd.httpx.Auth("ls", client=bearerd.Client(program=daemon.program, env={}))
    http = httpx.Client(auth=auth, transport=httpx.MockTransport(lambda _: httpx.Response(204)))
    headers = {"TR_CD": "t1102", "appsecret": "hidden"}
    daemon.play("pace_request", lambda: http.post("/stock/market-data?a=hidden", headers=headers))
    # A token with no `call_headers` is not paced.
    daemon.play("unknown_fields", lambda: http.post("/stock/market-data"))


def test_slots(daemon, client):
    store, text = client.store("notes"), EXAMPLES["store_save"]["request"]["text"]
    assert daemon.play("store_load_empty", store.load) is None
    daemon.play("store_save", lambda: store.save(text))
    assert daemon.play("store_load", store.load) == text
    daemon.play("store_clear", lambda: store.save(None))


def test_a_watch_skips_a_repeat_and_a_passing_failure(daemon, client, caplog):
    tokens = client.watch("ls")
    assert daemon.play("token", lambda: next(tokens)).access_token == "first-token"
    assert daemon.play("watch", lambda: next(tokens)).access_token == "second-token"
    assert "LS did not answer" in caplog.text


@pytest.mark.parametrize("name", ["unknown_account", "bad_credentials"])
def test_the_command_runs_again_by_id(daemon, client, name):
    assert daemon.play(name, lambda: client.token("ls")) == "first-token"
    assert daemon.log.read_text().splitlines()[1:] == ["token --json -- ls@3f9a01c2d4e5b678"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("issuer_unavailable", errors.IssuerUnavailableError), ("unknown_code", errors.Error)],
)
def test_other_errors_are_raised(daemon, client, name, kind):
    with pytest.raises(errors.Error) as caught:
        daemon.play(name, lambda: client.token("ls"))
    error, sent = caught.value, EXAMPLES[name]["reply"]["error"]
    assert (type(error), error.code, str(error)) == (kind, sent["code"], sent["message"])
    assert error.retry_after == sent.get("retry_after")


def test_busy_and_a_dropped_connection_mean_connect_again(daemon, client):
    daemon.answers += [lines(BUSY), b""]
    assert daemon.play("token", lambda: client.token("ls")) == "first-token"
    assert len(daemon.requests) == 3


@pytest.mark.parametrize(
    "answer",
    [b"hello\nagain\n", b"[]\n", b'{"ok":true}\n', b'{"ok":false}\n', b"\xff\n", b"x" * (2 << 20)],
    ids=range(6),
)
def test_a_garbled_reply_is_an_error(daemon, client, answer):
    daemon.answers.append(answer)
    with pytest.raises(errors.NoAnswerError, match="cannot be read"):
        client.token("ls")
    assert daemon.play("token", lambda: client.token("ls")) == "first-token"


def test_a_reply_may_be_slow_or_come_in_pieces(daemon: Scripted, client: bearerd.Client) -> None:
    long = EXAMPLES["token"]["reply"] | {"access_token": "x" * 100_000}
    daemon.answers += [lines(EXAMPLES["token"]["reply"]), lines(long), lines(long)]
    assert [len(client.token("ls")) for _ in range(3)] == [11, 100_000, 100_000]
    assert len(daemon.requests) == 3


@pytest.mark.parametrize(("limit", "is_late"), [(None, True), (5000, True), (600_000, False)])
def test_a_turn_that_comes_after_the_calls_time_is_dropped(
    daemon: Scripted,
    client: bearerd.Client,
    monkeypatch: pytest.MonkeyPatch,
    limit: int | None,
    is_late: bool,
) -> None:
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 6 * len(daemon.requests))
    daemon.answers.append(
        lines(EXAMPLES["token"]["reply"] | ({"time_limit_ms": limit} if limit else {}))
    )
    with pytest.raises(errors.RateLimitedError, match="too late") if is_late else nullcontext():
        assert client.pace("ls", "t1102").access_token == "first-token"
