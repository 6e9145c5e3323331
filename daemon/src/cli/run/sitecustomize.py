"""Makes Python libraries use the proxy of `bearerd run`, which puts this file on PYTHONPATH.

Nothing is imported for that: a library is changed as the program imports it.
"""

from __future__ import annotations

import os
import sys

# Importing `typing` would slow the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _adapt_aiohttp(aiohttp: Any) -> None:
    """It ignores the proxy variables by default."""
    aiohttp.ClientSession.__init__.__kwdefaults__["trust_env"] = True


def _adapt_certifi(certifi: Any) -> None:
    """A program that passes its roots to a library ignores the variables that name ours."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE")
    if bundle:
        certifi.where = lambda: bundle


_ADAPTERS = {"aiohttp": _adapt_aiohttp, "certifi": _adapt_certifi}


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
                    _ADAPTERS[name](module)

            loader.exec_module = execute_and_adapt
        return spec


def _find_elsewhere(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    others = (it for it in sys.meta_path if type(it).__name__ != _AdaptingFinder.__name__)
    specs = (finder.find_spec(name, path) for finder in others if hasattr(finder, "find_spec"))
    return next((spec for spec in specs if spec), None)


def _import_the_users_own() -> None:
    """Python imports only the first `sitecustomize` on its path, which is this one."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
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
