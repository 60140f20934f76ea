"""A fetched page in the form in which it travels and is cached."""

from functools import cache
from typing import TYPE_CHECKING

from pdtbf.fetch.exchange import Reply
from pdtbf.protocol.work import Body

if TYPE_CHECKING:
    import zstandard


@cache
def _codecs() -> tuple["zstandard.ZstdCompressor", "zstandard.ZstdDecompressor"]:
    import zstandard

    return zstandard.ZstdCompressor(level=1), zstandard.ZstdDecompressor()


def pack(url: str, method: str, reply: Reply, fetched_at: float) -> Body:
    return Body(url, method, reply.status, reply.headers, _codecs()[0].compress(reply.body), fetched_at)


def unpack(body: Body) -> Reply | None:
    """None if it is damaged."""
    import zstandard

    try:
        return Reply(body.status, body.headers, body=_codecs()[1].decompress(body.packed))
    except zstandard.ZstdError:
        return None
