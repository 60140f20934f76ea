"""What holds for every request and every reply, whatever the route."""

import asyncio

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 64 * 1024
BODY_TIMEOUT_S = 30
# No page has a script, so none may run: the second line of defence against a shop's text.
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        b"frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]
_PRIVATE_PATHS = ("/admin", "/api/v1/admin", "/api/v1/internal")


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caching = b"no-store" if scope["path"].startswith(_PRIVATE_PATHS) else b"no-cache"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS, (b"cache-control", caching)]
            await send(message)

        async def refuse(status: int, detail: str) -> None:
            await JSONResponse({"detail": detail}, status, {"Connection": "close"})(scope, receive, send_with_headers)

        # PostgreSQL's text cannot hold one.
        if b"%00" in scope["query_string"]:
            if scope["path"].startswith("/api/"):
                return await refuse(400, "The query has a NUL character in it. Remove it.")
            scope = {**scope, "query_string": scope["query_string"].replace(b"%00", b"+")}
        body, has_more = bytearray(), True
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S):
                while has_more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        return None
                    body += message.get("body", b"")
                    has_more = message.get("more_body", False)
                    if len(body) > MAX_BODY_BYTES:
                        return await refuse(413, f"The request is over {MAX_BODY_BYTES // 1024} KB. Shorten it.")
        except TimeoutError:
            return await refuse(408, f"The request took over {BODY_TIMEOUT_S} s to arrive. Send it again.")
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # FastAPI's GET routes do not take HEAD. The server knows what was asked, and sends no body.
        as_routed = {**scope, "method": "GET"} if scope["method"] == "HEAD" else scope
        return await self._app(as_routed, replay, send_with_headers)
