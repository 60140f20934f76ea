import subprocess
import sys

import pytest

from pdtbf.config.schema import Fetch
from pdtbf.errors import ConfigError
from pdtbf.fetch import preload


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"ca_file": "/no/such/file.pem"}, ("ca_file",)),
        ({"ca_file": __file__}, ("ca_file",)),
        ({"proxies": ("a.test:1", "ftp://ann:hunter2@a.test")}, ("proxies", 1)),
        ({"proxies": ("http://ann:hunter2/x@a.test:1",)}, ("proxies", 0)),
        ({"proxies": ("",)}, ("proxies", 0)),
        ({"headers": {"X:": "1"}}, ("headers", "X:")),
        ({"headers": {"Authorization": "hunter2\n"}}, ("headers", "Authorization")),
        ({"user_agent": "a\r\nb"}, ("user_agent",)),
    ],
)
def test_a_bad_setting_is_named_and_its_secret_is_not(settings, key):
    with pytest.raises(ConfigError) as caught:
        preload(Fetch(**settings))
    assert caught.value.key == ("fetch", *key)
    assert "hunter2" not in str(caught.value)


def test_a_bad_environment_variable_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(ConfigError, match=r"SSL_CERT_FILE.*No such file"):
        preload(Fetch())


def test_preload_imports_one_engine_and_starts_no_thread(engine):
    program = f"""
import sys, threading
import pdtbf.auth.cookies, pdtbf.fetch.robots
from pdtbf.config.schema import Fetch
pdtbf.fetch.preload(Fetch(engine={engine!r}))
print(threading.active_count(), *{{"pycurl", "httpx", "protego", "publicsuffixlist"}} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["1", {"curl": "pycurl", "httpx": "httpx"}[engine]]
