"""The user and password in a URL, as people type them."""

import re
from urllib.parse import quote

_LOGIN = re.compile(r"(\w+://)([^:/?#]*:.*)(@[^@]*)")
_WHOLE_AUTHORITY = re.compile(r"(?:[^/?#]*@)?(?:\[[^]/]*\]|[^:/?#@]*)(?::\d+)?(?:[/?].*)?")


def escape_login(url: str) -> str:
    """A `#`, `/` or `?` in a password would end the host there. A valid URL stays as it is."""
    found = _LOGIN.fullmatch(url)
    if not found or _WHOLE_AUTHORITY.fullmatch(url, found.end(1)):
        return url
    return found[1] + quote(found[2], safe=":%") + found[3]


def without_password(url: str) -> str:
    return re.sub(r"^(\w+://[^:/?#]*):[^/?#]*@", r"\1@", escape_login(url))
