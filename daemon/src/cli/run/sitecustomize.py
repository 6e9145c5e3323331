"""Makes Python libraries use the proxy of `bearerd run`, which puts this file on PYTHONPATH.

Nothing is imported for that: a library is changed as the program imports it.
"""

from __future__ import annotations

import os
import sys

# Importing `typing` or `pathlib` here would slow the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


_FOLDER = __file__[: -len("/sitecustomize.py")]
_PROXY = os.environ.get("HTTPS_PROXY", "")
_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def _adapt_aiohttp(aiohttp: Any) -> None:
    """It ignores the proxy variables. Its `trust_env` would also turn on .netrc and HTTP_PROXY."""
    from pathlib import Path

    hosts, construct = Path(_FOLDER, "hosts").read_text().split(), aiohttp.ClientRequest.__init__

    def through_proxy(request: Any, method: str, url: Any, *rest: Any, **options: Any) -> None:
        if _PROXY and url.scheme in ("https", "wss") and url.host in hosts:
            options["proxy"] = options.get("proxy") or type(url)(_PROXY)
        construct(request, method, url, *rest, **options)

    aiohttp.ClientRequest.__init__ = through_proxy


def _adapt_certifi(certifi: Any) -> None:
    """Some programs pass its file to a library, and some users have added a root to that file."""
    import re
    import zlib
    from pathlib import Path

    own, usual = Path(certifi.where()), Path(_FOLDER, "roots.pem")
    bundle = Path(_FOLDER, f"certifi-{zlib.crc32(bytes(own)):x}.pem")
    if not bundle.exists():
        files = (file for file in (Path(_FOLDER, "authority.pem"), usual, own) if file.exists())
        pattern = rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----"
        roots = (root for file in files for root in re.findall(pattern, file.read_bytes()))
        draft = bundle.with_suffix(f".{os.getpid()}")
        draft.write_bytes(b"\n".join({b"".join(root.split()): root for root in roots}.values()))
        draft.replace(bundle)
    certifi.where = lambda: str(bundle)
    for name in _BUNDLE_VARIABLES:
        if os.environ.get(name) == str(usual):
            os.environ[name] = str(bundle)


_ADAPTERS = {"aiohttp": _adapt_aiohttp, "certifi": _adapt_certifi}


def _adapt(module: ModuleType) -> None:
    """A failure must not stop the program, which may be using the library for something else."""
    try:
        _ADAPTERS[module.__name__](module)
    except (OSError, AttributeError) as error:
        print(f"bearerd: {module.__name__} may go round the proxy: {error}", file=sys.stderr)


class _AdaptingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = _find_elsewhere(name, path) if name in _ADAPTERS else None
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                # A zip file has one loader for all its modules.
                if module.__name__ == name:
                    _adapt(module)

            loader.exec_module = execute_and_adapt
        return spec


def _find_elsewhere(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    others = (it for it in sys.meta_path if type(it).__name__ != _AdaptingFinder.__name__)
    specs = (finder.find_spec(name, path) for finder in others if hasattr(finder, "find_spec"))
    return next((spec for spec in specs if spec), None)


def _import_the_users_own() -> None:
    """Python imports only the first `sitecustomize` on its path, which is this one."""
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.meta_path.insert(0, _AdaptingFinder())
_import_the_users_own()
