import contextlib
import os
import re
import subprocess
import sys
import traceback
from pathlib import Path

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pdtbf.base.errors import ConfigError
from pdtbf.base.secrets import redact_uri
from pdtbf.config import Config, config_from_dict, load_config, loader, tree
from pdtbf.config.schema import HostLimits

TASK = "tasks:\n  - task_id: a\n    start_urls: https://shop.test/\n"
RULE = TASK + "    parse:\n      - type: css\n"
SECRET = "hunter2-secret"


@pytest.fixture(autouse=True, params=["libyaml", "python"])
def parser(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if request.param == "python":
        monkeypatch.setattr(tree, "_LOADER", yaml.SafeLoader)


def load(text, *overrides):
    Path("config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(Path("config.yaml"), overrides)


def error(text, *overrides):
    with pytest.raises(ConfigError) as caught:
        load(text, *overrides)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("fecth: {}\n" + TASK, 1, "unknown key 'fecth'; did you mean 'fetch'?"),
        (
            TASK + "fetch:\n  timeout: 3\n",
            5,
            "fetch.timeout: unknown key 'timeout'; did you mean 'timeout_s'",
        ),
        (TASK + "scope: {nofollow: true}", 4, "unknown key 'nofollow'; it belongs under `politeness`"),
        (TASK + "fetch: {accept_statuses: [404]}", 4, "it belongs in a task"),
        (TASK + "    actions: []", 4, "it belongs under a task's `render`"),
        (TASK + "    render: {actions: [{wait: a}]}", 4, "did you mean 'wait_for'"),
        (TASK + "    files_dir: photos", 4, "it belongs at the top level"),
        (RULE + "        content: {a: {sku: b}}\n", 6, "Fields inside a field go under `content`"),
        (RULE + "        content: {a: {selct: b}}\n", 6, "did you mean 'select'"),
        (TASK + "fetch: {engine: crul}", 4, "unknown value 'crul'; did you mean 'curl'"),
        (TASK + "    follow:\n      - {css: a, task: aa}\n", 5, "follow[0].task: unknown task 'aa'; did you"),
        (
            TASK + "fetch: {retries: many}",
            4,
            "expected a whole number (at least 0 and at most 100), found 'many'",
        ),
        (TASK + "fetch: {retries: 1.5}", 4, "found '1.5'"),
        (TASK + "fetch: {timeout_s: 1e999}", 4, "expected a number"),
        (TASK + "fetch: {retries:3}", 4, "put a space after the colon"),
        (TASK + "fetch:\n  retries:\n", 5, "has no value"),
        (TASK + "politeness: {per_host: 0}", 4, "'0' is out of range"),
        (TASK + "    task_id: b\n", 4, "duplicate key 'task_id', first on line 2"),
        ("tasks:\n- {task_id: 1}\n- {task_id: '1'}\n", 3, "already the id of tasks[0]"),
        ("tasks:\n- {task_id: 1}\n", 1, "give one of them start_urls"),
        ("tasks: []\n", 1, "at least 1"),
        (TASK + "    parse:\n      - pattern: a\n", 5, "'type' is missing"),
        (TASK + "fetch:\n\tretries: 1\n", 5, "use spaces"),
        ("fetch:\n  retries:\u00a01\n  cookies: no\n" + TASK, 2, "non-breaking"),
        ("```yaml\n" + TASK + "```\n", 1, "remove the ```"),
        (RULE + "        pattern: #main\n", 6, "in quotes"),
        (RULE + "        pattern: div #main\n", 6, "in quotes"),
        (RULE + "        content:\n          é: é\n          b: #main\n", 8, "in quotes"),
        (RULE + "        pattern: [data-id]\n", 6, "in quotes"),
        (RULE + "        content: {a: a[rel]::attr(href)}\n", 6, "single quotes"),
        (RULE + "        content:\n          a: @href\n", 7, "single quotes"),
        (RULE + '        pattern: "\\d+"\n', 6, "backslash"),
        (RULE + "        pattern: a\n        parttern: b\n", 7, "keep only one"),
        (TASK + "    follow:\n      - url: /x\n        json: {sku: {sku}}\n", 6, "unquoted {name}"),
        (TASK + "    follow:\n      - url: {next}/x\n", 5, "single quotes"),
        (TASK + "scope: {hosts: [*]}\n", 4, "single quotes"),
        (TASK + "scope:\n  hosts:\n    - *.shop.test\n", 6, "single quotes"),
        (TASK + "scope: {hosts: 'a.test, b.test'}\n", 4, "one per entry"),
        (TASK + "scope:\n  deny:\n    - ok\n    - '*.pdf'\n", 7, "scope.deny[1]: '*.pdf' is not a regular"),
        (TASK + "fetch: {user_agent: '${PDTBF_UNSET}'}\n", 4, "PDTBF_UNSET is not set"),
        (TASK + "fetch: {ca_file: nowhere.pem}\n", 4, "there is no file"),
        (TASK + "    storage: {target: mongodb, db: shop}\n", 4, "needs 'table'"),
        (TASK + "    storage:\n      db: shop\n", 5, "add 'target: mongodb'"),
        (TASK.replace("https", "ftp"), 3, "'ftp://shop.test/' is not an http(s) URL"),
        (TASK + "      https://b.test/\n", 3, "several URLs"),
        (TASK + "---\nfetch: {}\n", 4, "second YAML document"),
        (TASK + "scope: !!python/object:os.getcwd {}\n", 4, "tag"),
        (TASK + "scope: &a [*a]\n", 4, "no such anchor"),
        (TASK + "scope: " + "[" * 500, 4, "levels deep"),
        (TASK + "# \x07\n", 4, "control character"),
        (TASK.encode() + b"# caf\xe9\n", 4, "save the file as UTF-8"),
        (TASK + f"fetch: {{headers: 'Authorization: {SECRET}'}}", 4, "expected a mapping"),
        (TASK + f"fetch: {{headers: {{Cookie:{SECRET}}}}}", 4, "space after the colon"),
        (TASK + f'fetch: {{headers: {{Cookie: "{SECRET}\\nx"}}}}', 4, "line break"),
        (TASK + f"fetch:\n  headers:\n    Cookie: {SECRET}: x\n", 6, "single quotes"),
        (TASK + f"    storage: mongodb://ann:{SECRET}@db.test\n", 4, "found 'mongodb://db.test'"),
    ],
)
def test_error_gives_line_and_remedy(text, line, words):
    message = error(text)
    assert message.startswith(f"config.yaml:{line}: ")
    assert words in message


def test_missing_empty_and_oversized_files(monkeypatch):
    Path("config.yml").write_text(TASK)
    with pytest.raises(ConfigError, match=r"no such config file.*did you mean config\.yml"):
        load_config(Path("config.yaml"))
    with pytest.raises(ConfigError, match="folder"):
        load_config(Path())
    assert "is empty" in error("# nothing\n")
    monkeypatch.setattr(loader, "MAX_FILE_BYTES", 10)
    assert "larger than" in error(TASK)


def test_alias_expansion_is_bounded():
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))
    assert "aliases are expanded" in error("a0: &a0 x\n" + levels)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_saved_on_windows(encoding):
    text = TASK + "    task_name: 茶\n"
    assert load(text.replace("\n", "\r\n").encode(encoding)).config == load(text).config


def test_values_are_typed_by_the_schema_not_by_yaml():
    config = load("""
dedup: {error_rate: 1e-7, capacity: 1e6, exact: yes}
fetch: {retries: 010, retry_statuses: 503, headers: {DNT: 1, X-Version: 1.10}}
scope:
tasks:
  - task_id: 1
    start_urls:
      - {url: shop.test/api, json: {since: 2024-01-02, zip: 010, at: 12:30, n: 3, on: no, ok: true, x: ~}}
      - {url: "localhost:8000", form: {v: 1.10}, headers: }
    key: no
    parse:
      - {type: regular, parttern: 404, content: {no: 1, on: '1', href: a::attr(href)}}
    follow: {field: no, task: 1}
    storage: {handler: matser}
  - {task_id: 2, storage: {handler: handler}}
""").config
    task = config.tasks[0]
    assert (config.dedup.error_rate, config.dedup.capacity, config.dedup.exact) == (1e-7, 10**6, True)
    assert (config.fetch.retries, config.fetch.retry_statuses) == (10, (503,))
    assert config.fetch.headers == {"DNT": "1", "X-Version": "1.10"}
    assert [start.url for start in task.start_urls] == ["https://shop.test/api", "http://localhost:8000"]
    body = {"since": "2024-01-02", "zip": "010", "at": "12:30", "n": 3, "on": "no", "ok": True, "x": None}
    assert (task.start_urls[0].json, task.start_urls[1].form) == (body, {"v": "1.10"})
    assert (task.parse[0].pattern, task.parse[0].content) == (
        "404",
        {"no": 1, "on": "1", "href": "a::attr(href)"},
    )
    assert (task.task_id, task.key, task.follow[0].task) == ("1", ("no",), "1")
    assert [task.storage.handler for task in config.tasks] == ["master", "crawler"]
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(config), type=Config) == config


def test_an_override_does_not_reach_through_an_alias():
    text = """
tasks:
  - &base {task_id: a, start_urls: shop.test, storage: {target: mongodb, db: d, table: t}}
  - {<<: *base, task_id: b}
"""
    tasks = load(text, "tasks.1.storage.table=u").config.tasks
    assert [(task.task_id, task.storage.table) for task in tasks] == [("a", "t"), ("b", "u")]


def test_overrides():
    config = load(
        RULE + "        parttern: a\nscope: {max_pages: 5}\n",
        "scope.max_pages=null",
        "scope.deny=[a, b]",
        "fetch.user_agent=Bot: 1 #2=3",
        "politeness.hosts.Shop.test.delay_s=2",
        "politeness.hosts.b.test={robots: no}",
        "tasks[0].parse[0].pattern=#main",
        "tasks.0.start_urls.1=b.test",
    ).config
    assert (config.scope.max_pages, config.scope.deny) == (None, ("a", "b"))
    assert config.fetch.user_agent == "Bot: 1 #2=3"
    assert config.politeness.hosts == {"shop.test": HostLimits(delay_s=2), "b.test": HostLimits(robots=False)}
    assert config.tasks[0].parse[0].pattern == "#main"
    assert config.tasks[0].start_urls == ("https://shop.test/", "https://b.test")


@pytest.mark.parametrize(
    ("override", "start"),
    [
        ("fetch.retries=x", "--set fetch.retries: expected a whole number"),
        ("fetch.retrys=1", "--set fetch.retrys: unknown key 'retrys'; did you mean 'retries'"),
        ("tasks.5.key=x", "--set tasks.5.key: '5' is not a position"),
        ("scope.deny=[a", "--set scope.deny: not valid YAML"),
        (f"fetch.headers.Cookie:{SECRET}", "--set fetch.headers.Cookie: expected KEY=VALUE"),
    ],
)
def test_override_errors_name_the_flag(override, start):
    assert error(TASK, override).startswith(start)


def test_environment_and_secrets(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("TRIES", "7")
    source = load(
        TASK
        + """\
    follow: [{css: a, headers: {X-Api-Key: literal}}]
fetch:
  retries: ${TRIES}
  user_agent: $${TOKEN} ${PDTBF_UNSET:-bot}
  headers: {Authorization: "Bearer ${TOKEN}", Accept: text/html}
"""
    )
    fetch = source.config.fetch
    assert (fetch.retries, fetch.user_agent) == (7, "${TOKEN} bot")
    assert fetch.headers["Authorization"] == f"Bearer {SECRET}"
    assert source.secrets == {
        "TOKEN": SECRET,
        "TRIES": "7",
        "tasks[0].follow[0].headers.X-Api-Key": "literal",
    }
    assert SECRET not in repr(source)
    for setting in ("fetch.retries", "fetch.engine", "fetch.ca_file", "tasks.0.start_urls"):
        assert "${TOKEN}" in error(TASK, setting + "=${TOKEN}")


def test_explain_finds_the_nearest_written_key():
    source = load(RULE + "        parttern: a\n")
    explained = source.origins.explain(ConfigError("bad", ("tasks", 0, "parse", 0, "pattern")))
    assert str(explained) == "config.yaml:6: tasks[0].parse[0].pattern: bad"
    assert str(source.origins.explain(ConfigError("bad", ("tasks", 0, "parse", 0, "content")))).startswith(
        "config.yaml:5"
    )
    assert str(source.origins.explain(ConfigError("bad"))) == "config.yaml: bad"


def test_paths_are_relative_to_the_config(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    folder = Path.cwd() / "jobs"
    folder.mkdir()
    (folder / "ca.pem").touch()
    (folder / "shop.yaml").write_text(TASK + "fetch: {ca_file: ca.pem}")
    source = load_config(Path("jobs/shop.yaml"))
    assert (source.folder, source.config.fetch.ca_file) == (folder, str(folder / "ca.pem"))
    assert source.config.state_dir == str(folder / ".pdtbf/shop")
    assert load(TASK, "state_dir=~/s").config.state_dir == str(tmp_path / "home/s")


def test_hosts_are_normalised():
    hosts = "[Bücher.TEST, '*.Shop.test', '*', 'https://a.test:8443/x', 'a.test:80', '::1']"
    scope = load(TASK + f"scope: {{hosts: {hosts}}}").config.scope
    assert scope.hosts == ("xn--bcher-kva.test", "*.shop.test", "*", "a.test", "[::1]")


def test_config_from_dict(tmp_path):
    start = {"url": "shop.test", "json": {"text": "1", "big": 1e20, "number": 1, "none": None}}
    source = config_from_dict({"tasks": [{"task_id": 1, "start_urls": [start]}]}, tmp_path, "job")
    assert source.config.tasks[0].start_urls[0].json == start["json"]
    assert (source.path, source.config.state_dir) == (None, str(tmp_path / ".pdtbf/job"))
    with pytest.raises(ConfigError, match=re.escape("job: tasks[0].id: unknown key")):
        config_from_dict({"tasks": [{"id": 1}]}, tmp_path, "job")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 190), st.integers(0, 6), st.text(" \n\t:-#&*!|>[]{},?'\"$@a1é\x85\u2028", max_size=4))
def check_typos(at, cut, typed):
    text = RULE + "        content: {a: b, c: {as: int}}\n"
    text += "scope: {hosts: [a.test], max_depth: 2}\nfetch:\n  headers: {A: b}"
    with contextlib.suppress(ConfigError):
        config = load(text[:at] + typed + text[at + cut :]).config
        assert msgspec.json.decode(msgspec.json.encode(config), type=Config) == config


def test_a_typo_gives_a_config_error_or_a_valid_config():
    check_typos()


def test_a_good_config_imports_nothing_slow():
    load(TASK)
    code = (
        "import pathlib, sys, pdtbf.config as c; c.load_config(pathlib.Path('config.yaml'));"
        "print({'difflib', 'pymongo'} & set(sys.modules))"
    )
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=env) == "set()\n"


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("mongodb://a.test:1,b.test/db", "mongodb://a.test:1,b.test/db"),
        ("mongodb://ann:p@s/s?@a.test/?authSource=admin", "mongodb://a.test/?authSource=admin"),
        ("mongodb://a.test/?tlsCertificateKeyFilePassword=x&w=1", "mongodb://a.test/?w=1"),
        ("mongodb://a.test/?authMechanismProperties=AWS_SESSION_TOKEN:x", "mongodb://a.test/"),
        ("mongodb://a.test/?proxyPassword=x@y", "mongodb://..."),
        ("ann:pw@proxy.test:8080", "proxy.test:8080"),
    ],
)
def test_redact_uri(uri, shown):
    assert redact_uri(uri) == shown
