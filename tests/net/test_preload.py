import subprocess
import sys

import pytest

from pdtbf.base.errors import ConfigError
from pdtbf.config import config_from_dict
from pdtbf.config.schema import Fetch
from pdtbf.launch import compile_config
from pdtbf.net.engine import preload

TASK = {"task_id": "t", "start_urls": ["http://shop.test/"]}


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"ca_file": "/no/such/file.pem"}, ("ca_file",)),
        ({"ca_file": __file__}, ("ca_file",)),
        ({"proxies": ("a.test:1", "ftp://ann:hunter2@a.test")}, ("proxies", 1)),
        ({"proxies": ("http://ann:hunter2/x@a.test:1",)}, ("proxies", 0)),
        ({"proxies": ("",)}, ("proxies", 0)),
        ({"headers": {"X:": "1"}}, ("headers", "X:")),
        ({"headers": {"Authorization": "hunter2\nx"}}, ("headers", "Authorization")),
        ({"user_agent": "a\r\nb"}, ("user_agent",)),
    ],
)
def test_a_bad_setting_is_named_and_its_secret_is_not(settings, key, tmp_path):
    with pytest.raises(ConfigError) as caught:
        compile_config(config_from_dict({"fetch": settings, "tasks": [TASK]}, tmp_path, "test"))
    assert caught.value.key == ("fetch", *key)
    assert "hunter2" not in str(caught.value)


def test_a_bad_environment_variable_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(ConfigError, match=r"SSL_CERT_FILE.*No such file"):
        preload(Fetch())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "platform", "loaded"),
    [("curl", "linux", ["pycurl"]), ("httpx", "linux", ["httpx"]), ("curl", "darwin", [])],
)
def test_preload_starts_no_thread_and_on_macos_leaves_libcurl_to_the_children(engine, platform, loaded):
    program = f"""
import sys, threading
import pdtbf.launch, pdtbf.net.engine
from pdtbf.config.schema import Fetch
pdtbf.net.engine.preload(Fetch(engine={engine!r}), {platform!r})
print(threading.active_count(), *{{"pycurl", "httpx", "publicsuffixlist"}} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["1", *loaded]
