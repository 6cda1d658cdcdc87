"""A password is taken as it was typed."""

from urllib.parse import unquote, urlsplit

import pytest

from hullsight.util.logins import escape_login, without_password


@pytest.mark.parametrize("password", ["a#b", "12#34", "a@b#c", "a/b", "a?b", "#", "a@b", "50%$:"])
@pytest.mark.parametrize("rest", ["10.0.0.2:554/a?b=1", "[::1]/a"])
def test_a_typed_password_does_not_end_the_host(password, rest):
    parts = urlsplit(escape_login(url := f"rtsp://admin:{password}@{rest}"))
    assert unquote(parts.password) == password and parts.hostname in ("10.0.0.2", "::1")
    assert without_password(url) == f"rtsp://admin@{rest}"


@pytest.mark.parametrize(
    "url",
    ["http://h:80/a@2x.mp4", "http://u:p%23@h/a?to=b@c", "http://[::1]:80/@a", "http://h/a:b@c"],
)
def test_a_valid_url_stays_as_it_is(url):
    assert escape_login(url) == url
