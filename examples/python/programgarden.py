"""programgarden-finance on the daemon's token. It needs neither the key nor the secret."""

from programgarden_finance import LS, t1102

import bearerd


def provider(force_reissue: bool = False, stale_token: str | None = None) -> tuple[str, float]:
    """The library passes `stale_token` after LS has refused it."""
    token = bearerd.fetch("ls", refused=stale_token)
    return token.access_token, token.expires_at


def log_in() -> LS:
    """A session that never issues a token of its own."""
    ls = LS()
    ls.set_token_provider(provider)
    ls.login(paper_trading=bearerd.fetch("ls").market == "virtual")
    return ls


def price(ls: LS, code: str) -> int:
    """A stock's current price, in won."""
    return int(ls.korea_stock().market().t1102(t1102.T1102InBlock(shcode=code)).req().block.price)


if __name__ == "__main__":
    print(price(log_in(), "005930"))
