"""Keeps other sites' pages out. A browser lets any of them send requests to loopback."""

import re
from http import HTTPStatus

from pdtbf.monitor.dashboard.http import Rejection, Request

# A site can point its own name at 127.0.0.1, but cannot make its Host one of these. A tunnel may change the port.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?", re.IGNORECASE)


def check_caller(request: Request) -> None:
    headers = request.headers
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        raise Rejection(HTTPStatus.FORBIDDEN, "Open the dashboard as 127.0.0.1 or localhost.")
    # A link from elsewhere may open the page itself, which the linking page can neither read nor frame.
    is_opened = (request.method, request.path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_opened
    if is_foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
        raise Rejection(HTTPStatus.FORBIDDEN, "Other sites' pages may not use the dashboard. Open it directly.")
    # No form can send this, and another origin's script needs a preflight, which is never granted.
    if request.method == "POST" and headers.get("x-pdtbf") != "1":
        raise Rejection(HTTPStatus.FORBIDDEN, "A POST needs the header X-Pdtbf: 1.")
