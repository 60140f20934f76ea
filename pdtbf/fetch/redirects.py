"""How a redirect changes a request, as the Fetch standard has it."""

from msgspec.structs import replace

from pdtbf.config.redact import is_credential
from pdtbf.request import Options
from pdtbf.urls import origin_of

MAX_HOPS = 20
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})


def without_credentials(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not is_credential(name)}


def after_redirect(url: str, options: Options, status: int, target: str) -> Options:
    method, body, headers = options.method, options.body, options.headers
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", None
        headers = {name: value for name, value in headers.items() if not name.lower().startswith("content-")}
    if origin_of(target) != origin_of(url):
        headers = without_credentials(headers)
    return replace(
        options,
        method=method,
        body=body,
        headers=headers,
        request_url=options.request_url or url,
        hops=options.hops + 1,
    )
