import pytest

from tests.redis_server import RedisServer

BACKENDS = ["bloom", "scalable", "set", "md5", "sha1", "bitmap", "sqlite", "redis"]


@pytest.fixture
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(params=BACKENDS)
def dedup(request):
    """Each backend's settings."""
    if request.param == "redis":
        return {"backend": "redis", "uri": request.getfixturevalue("redis_server").uri}
    if request.param in ("md5", "sha1"):
        return {"backend": "digest", "digest": request.param}
    return {"backend": request.param}
