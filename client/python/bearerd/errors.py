"""One exception for each kind of failure. None holds a key, a secret or a token."""

from typing import ClassVar


class Error(Exception):
    """A failure, with a message that says what to do. A newer daemon's codes arrive as this."""

    code: str = "unknown"
    """The protocol's error code."""
    retry_after: int | None = None
    """Seconds until asking again can give another answer."""
    issuer_code: str | None = None
    """The issuer's own code, such as `IGW00105`."""

    by_code: ClassVar[dict[str, type["Error"]]] = {}

    def __init_subclass__(cls) -> None:
        Error.by_code.setdefault(cls.code, cls)


class BadRequestError(Error):
    """An argument is not one that the daemon takes."""

    code = "bad_request"


class UnsupportedVersionError(Error):
    """The daemon speaks another version of the protocol."""

    code = "unsupported_version"


class UnknownAccountError(Error):
    """Neither the daemon nor this environment has keys for the account."""

    code = "unknown_account"


class AmbiguousAccountError(Error):
    """More than one account fits. Ask by id."""

    code = "ambiguous_account"


class BadCredentialsError(Error):
    """The issuer refused the key or the secret."""

    code = "bad_credentials"


class IssuerUnavailableError(Error):
    """The issuer could not be reached, or its reply was of no use."""

    code = "issuer_unavailable"


class RateLimitedError(Error):
    """Issuing again now would be too often."""

    code = "rate_limited"


class LoginRequiredError(Error):
    """A person must log in to the MCP server."""

    code = "login_required"


class StoreUnreadableError(Error):
    """Stored data cannot be read. It was left as it is."""

    code = "store_unreadable"


class StoreUnwritableError(Error):
    """The change could not be stored."""

    code = "store_unwritable"


class BusyError(Error):
    """The daemon is full or stopping, and closed the connection."""

    code = "busy"


class BadSetupError(Error):
    """A variable, a path, a URL or the `bearerd` program is not as it must be."""

    code = "bad_setup"


class NoDaemonError(Error):
    """No daemon is listening."""

    code = "no_daemon"


class NoAnswerError(Error):
    """The daemon did not answer in time, or not in this protocol."""

    code = "no_answer"


class WrongUserError(Error):
    """The endpoint belongs to another OS user."""

    code = "wrong_user"
