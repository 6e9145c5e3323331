"""The variables that the command is run with, and whether they are still the caller's."""

import os
from collections.abc import Mapping
from typing import Any


class Environment:
    """The variables `given`, or else this process's as they are now."""

    def __init__(self, given: Mapping[str, str] | None) -> None:
        self.variables = os.environ.copy() if given is None else given
        self._stored = dict(_stored()) if given is None else None

    def is_current(self) -> bool:
        """Whether the command would see the same variables now."""
        return self._stored is None or self._stored == _stored()

    def for_child(self) -> Mapping[str, str] | None:
        """The `env` of the command. With `None` it also inherits what `os.putenv` has set."""
        return None if self._stored is not None and self.is_current() else self.variables


def _stored() -> Mapping[Any, Any]:
    # Comparing `os.environ` itself decodes each variable, which takes several round trips' time.
    return getattr(os.environ, "_data", os.environ)
