"""Types each guide's commands into a shell with a fresh home, and compares what they print.

A guide's `sh` blocks must succeed. In a `console` block, `…` stands for any text, and a time, a
duration, a pid or a port for any other. Blocks that want the reader's own keys are left out.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import servers

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ["BEARERD_BIN"])
SANDBOX = "bearerd sandbox -- bash --norc"
END = "end of the step, with code"
TIME, DURATION = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", r"\b(?:\d+ ?(?:ms|[hms])\b ?)+"
PID, PORT = r"(?<=\.sh) +\d+", r"(?<=127\.0\.0\.1:)\d+"
VARYING = "|".join([TIME, DURATION, PID, PORT])
# pip's own settings, which may name a mirror.
INHERITED = re.compile(r"PIP_|SSL_CERT_|https?_proxy$", re.IGNORECASE)


class Step(NamedTuple):
    command: str
    shown: str | None


def steps(guide: str) -> Iterator[Step]:
    if "(share-a-key.md#start-the-sandbox)" in guide:
        yield Step(SANDBOX, None)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
        if language == "console":
            for text in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                command, shown = re.split(r"(?<!\\)\n", text, maxsplit=1)
                yield Step(command, shown)
        elif "=..." not in block:
            # The wheel takes minutes to build, and `.ci/python` tests it.
            yield Step(block.replace(" ./client/python", "").strip(), None)


def furnish(guide: Path, home: Path) -> None:
    """Writes the hosts' files that the guide says its reader has."""
    files: dict[str, object] = {}
    if guide.stem == "read-only-agent":
        (home / "server.py").touch()
        files[".cursor/mcp.json"] = {"ls": {"command": "python3", "args": [f"{home}/server.py"]}}
    if guide.stem == "move-mcp-logins":
        # Logins are listed in the order of their URLs.
        fixed, with_oauth = sorted([servers.start(), servers.start()])
        notes = {"command": "npx", "args": ["-y", "mcp-remote", with_oauth]}
        tickets = {"url": fixed, "headers": {"Authorization": f"Bearer {servers.TOKEN}"}}
        files[".claude.json"] = {"notes": notes}
        files[".cursor/mcp.json"] = {"notes": notes, "tickets": tickets}
    for name, entries in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(json.dumps({"mcpServers": entries}))


def run(all_steps: list[Step], home: Path) -> list[tuple[str, str]]:
    """What each step printed, and its exit code."""
    (home / "bin").mkdir()
    (home / "bin/bearerd").symlink_to(PROGRAM)
    variables = {name: value for name, value in os.environ.items() if INHERITED.match(name)}
    variables |= {
        "HOME": str(home),
        "PATH": f"{home}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "client/python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "BROWSER": "curl --silent --location --output /dev/null",
    }
    script = "".join(f"{step.command}\necho {END} $?\n" for step in all_steps)
    # Far from 07:00 in Korea, when every token dies.
    script = script.replace("bearerd sandbox", "bearerd sandbox --time 12:00")
    try:
        # The sandbox's shell reads on from the same pipe.
        output = subprocess.run(
            ["bash", "--norc"],
            input=script,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables,
            cwd=home,
            text=True,
            timeout=600,
            check=False,
        ).stdout
    finally:
        subprocess.run([PROGRAM, "stop"], env=variables, capture_output=True, check=True)
    return re.findall(f"(.*?){END} (\\d+)\n", output.replace(str(home), "~"), re.DOTALL)


def fits(step: Step, printed: str) -> bool:
    if step.shown is None:
        return True
    shown, printed = (" ".join(re.sub(VARYING, " N ", it).split()) for it in (step.shown, printed))
    if " & " in step.command:
        # Programs that run side by side end in either order.
        return sorted(shown.split()) == sorted(printed.split())
    return re.fullmatch(".*".join(map(re.escape, re.split(" ?… ?", shown))), printed) is not None


def main() -> int:
    failures = 0
    for guide in sorted((ROOT / "docs/guides").glob("*.md")):
        all_steps = list(steps(guide.read_text()))
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder).resolve()
            furnish(guide, home)
            results = run(all_steps, home)
        for step, (printed, code) in zip(all_steps, results, strict=True):
            is_right = code == "0" and fits(step, printed)
            failures += not is_right
            if not is_right or "--show" in sys.argv:
                verdict = "" if is_right else f"WRONG, with code {code}: "
                print(f"{verdict}$ {step.command}\n{printed}")
        print(f"{guide.name}: {len(all_steps)} steps")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
