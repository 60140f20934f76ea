"""Checks that span several keys, and the canonical form of paths, hosts and start URLs."""

import os
import re
from collections.abc import Container
from pathlib import Path
from urllib.parse import urljoin

from msgspec.structs import asdict, replace

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.request import check_headers
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.base.wording import suggest
from pdtbf.config.schema import (
    BUILT_IN_SINKS,
    SINK_ENTRY_POINTS,
    Auth,
    Config,
    Fetch,
    HostLimits,
    MasterTls,
    Politeness,
    Rule,
    Scope,
    StartUrl,
    Storage,
    Task,
    UrlFile,
)
from pdtbf.config.scope import CrawlScope
from pdtbf.config.url_file import check_url_file, url_file_of

_BARE_HOST = re.compile(r"(?:(localhost|[\d.]{7,}|\[[\da-f:]+\])|[^\s/:@.]+(?:\.[^\s/:@.]+)+)(?::\d+)?(?:[/?#]|$)")


def resolve(config: Config, folder: Path, name: str, written: Container[KeyPath]) -> Config:
    """`written` holds the keys that the user gave, as opposed to defaults."""
    _check_task_ids(config.tasks)
    if not any(task.start_urls or task.sitemaps or task.start_urls_file for task in config.tasks):
        raise ConfigError(
            "no task has anywhere to start; give one of them start_urls, sitemaps or start_urls_file", ("tasks",)
        )
    tls = config.master_tls and {
        name: _file(path, folder, ("master_tls", name)) for name, path in asdict(config.master_tls).items()
    }
    return replace(
        config,
        state_dir=_absolute(config.state_dir, folder) if config.state_dir else str(folder / ".pdtbf" / name),
        files_dir=_absolute(config.files_dir or "files", folder),
        master_tls=MasterTls(**tls) if tls else None,
        login=config.login and replace(config.login, url=_start_url(config.login.url, ("login", "url"))),
        auth=_auth(config, folder),
        fetch=_fetch(config.fetch, folder),
        politeness=_politeness(config.politeness),
        scope=_scope(config),
        tasks=tuple(_task(task, folder, ("tasks", index), written) for index, task in enumerate(config.tasks)),
    )


def as_file_name(written: str) -> str:
    """A name that the locale cannot spell means the file that it would under UTF-8."""
    try:
        os.fsencode(written)
    except UnicodeEncodeError:
        return os.fsdecode(written.encode(errors="surrogateescape"))
    return written


def _absolute(path: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(as_file_name(path)))


def _file(path: str, folder: Path, key: KeyPath) -> str:
    path = _absolute(path, folder)
    if not os.path.isfile(path):
        raise ConfigError(f"there is no file {path}; give its path, relative to the config's folder", key)
    return path


def _auth(config: Config, folder: Path) -> Auth:
    auth = config.auth
    if auth.basic and auth.bearer:
        raise ConfigError("a request has one Authorization header; keep either basic or bearer", ("auth", "bearer"))
    if (config.login or auth.cookies_file) and not config.fetch.cookies:
        raise ConfigError("login and auth.cookies_file need cookies; remove this line", ("fetch", "cookies"))
    return replace(
        auth,
        bearer=auth.bearer and _headers({"bearer": auth.bearer}, ("auth",))["bearer"],
        hosts=tuple(_host(host, ("auth", "hosts", index)) for index, host in enumerate(auth.hosts)),
        cookies_file=auth.cookies_file and _file(auth.cookies_file, folder, ("auth", "cookies_file")),
    )


def _fetch(fetch: Fetch, folder: Path) -> Fetch:
    return replace(
        fetch,
        ca_file=_file(fetch.ca_file, folder, ("fetch", "ca_file")) if fetch.ca_file else None,
        insecure_hosts=tuple(
            _host(host, ("fetch", "insecure_hosts", n)) for n, host in enumerate(fetch.insecure_hosts)
        ),
        warc=fetch.warc and _absolute(fetch.warc, folder),
        user_agent=_headers({"user_agent": fetch.user_agent}, ("fetch",))["user_agent"],
        headers=_headers(fetch.headers, ("fetch", "headers")),
    )


def _headers(headers: dict[str, str], key: KeyPath) -> dict[str, str]:
    headers = {name: value.strip() for name, value in headers.items()}
    check_headers(headers, key)
    return headers


def _politeness(politeness: Politeness) -> Politeness:
    hosts: dict[str, HostLimits] = {}
    for written, limits in politeness.hosts.items():
        key = ("politeness", "hosts", written)
        host = _host(written, key)
        if host in hosts:
            raise ConfigError(f"{host} is listed twice; limits go by host name, so merge the two", key)
        hosts[host] = limits
    return replace(politeness, hosts=hosts)


def _scope(config: Config) -> Scope:
    scope = config.scope
    CrawlScope(config)  # It compiles the patterns.
    hosts = (_host(host, ("scope", "hosts", index)) for index, host in enumerate(scope.hosts))
    return replace(scope, hosts=tuple(dict.fromkeys(hosts)))


def _host(written: str, key: KeyPath) -> str:
    text = re.sub(r"(?i)^https?://", "", written.strip())
    if text == "*":
        return text
    wildcard = "*." if text.startswith("*.") else ""
    text = text.removeprefix(wildcard)
    if re.fullmatch(r"[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", text):
        text = f"[{text}]"
    url = None if "://" in text.partition("?")[0] else normalize(f"http://{text}")
    if url is None or re.search(r"^\.|[*,;]", host := host_of(url)):
        raise ConfigError(
            f"{redact_uri(written)!r} is not a host; write one per entry, as shop.example, "
            "'*.shop.example' for its subdomains, or '*' for any",
            key,
        )
    return wildcard + host


def _check_task_ids(tasks: tuple[Task, ...]) -> None:
    positions: dict[str, int] = {}
    for index, task in enumerate(tasks):
        key = ("tasks", index, "task_id")
        if not task.task_id.strip() or not task.task_id.isprintable():
            raise ConfigError("is empty or has a control character; use a short name or a number", key)
        if (first := positions.setdefault(task.task_id, index)) != index:
            raise ConfigError(f"{task.task_id!r} is already the id of tasks[{first}]; rename one", key)
    for index, task in enumerate(tasks):
        for position, follow in enumerate(task.follow):
            if follow.task is not None and follow.task not in positions:
                raise ConfigError(
                    f"unknown task {follow.task!r}; {suggest(follow.task, positions)}",
                    ("tasks", index, "follow", position, "task"),
                )


def _task(task: Task, folder: Path, key: KeyPath, written: Container[KeyPath]) -> Task:
    _check_storage(task.storage, (*key, "storage"), written)
    return replace(
        task,
        start_urls=tuple(_start(start, (*key, "start_urls", n)) for n, start in enumerate(task.start_urls)),
        sitemaps=tuple(_sitemap(url, (*key, "sitemaps", n)) for n, url in enumerate(task.sitemaps)),
        start_urls_file=_url_file(url_file_of(task), folder, (*key, "start_urls_file")),
        parse=tuple(map(_rule, task.parse)),
        follow=tuple(
            replace(follow, headers=_headers(follow.headers, (*key, "follow", n, "headers")))
            for n, follow in enumerate(task.follow)
        ),
    )


def _rule(rule: Rule) -> Rule:
    """An array is no object for `content: '*'` to take whole, but its elements are."""
    return replace(rule, pattern="@") if (rule.type, rule.pattern, rule.content) == ("json", None, "*") else rule


def _sitemap(written: str, key: KeyPath) -> str:
    url = _start_url(written, key)
    full = normalize(url) or url
    return urljoin(url, "/robots.txt") if full == f"{origin_of(full)}/" else url


def _url_file(spec: UrlFile | None, folder: Path, key: KeyPath) -> UrlFile | None:
    if spec is None:
        return None
    for index, name in enumerate(spec.carry):
        if name.startswith("_"):
            raise ConfigError(
                "names that start with '_' are the crawler's own; write it here without the '_'",
                (*key, "carry", index),
            )
    spec = replace(spec, path=_file(spec.path, folder, key))
    try:
        check_url_file(spec)
    except ConfigError as error:
        raise ConfigError(str(error), key) from error
    return spec


def _start(start: str | StartUrl, key: KeyPath) -> str | StartUrl:
    if isinstance(start, str):
        return _start_url(start, key)
    return replace(start, url=_start_url(start.url, (*key, "url")), headers=_headers(start.headers, (*key, "headers")))


def _start_url(written: str, key: KeyPath) -> str:
    url = written.strip()
    if re.search(r"\shttps?://", url):
        raise ConfigError("found several URLs in one value; put each on its own line, after '- '", key)
    if bare := _BARE_HOST.match(url):
        # Certificates are seldom issued for an address or for localhost.
        url = ("http://" if bare[1] else "https://") + url
    if normalize(url) is None:
        raise ConfigError(
            f"{redact_uri(written)[:200]!r} is not an http(s) URL; write it as https://shop.example/path", key
        )
    return url


def _check_storage(storage: Storage, key: KeyPath, written: Container[KeyPath]) -> None:
    if storage.is_plugin:
        from importlib.metadata import entry_points

        if storage.target not in (names := sorted(entry_points(group=SINK_ENTRY_POINTS).names)):
            known = suggest(storage.target, [*BUILT_IN_SINKS, *names])
            raise ConfigError(f"there is no sink {storage.target!r}; {known}", (*key, "target"))
        if storage.handler == "crawler":
            raise ConfigError("only the master writes to a plug-in's sink; remove this", (*key, "handler"))
    elif storage.options:
        raise ConfigError(
            f"only a plug-in's sink has options, and {storage.target} is none; remove them", (*key, "options")
        )
    if storage.target != "mongodb":
        for name in ("uri", "db", "table"):
            if (*key, name) in written and getattr(storage, name) is not None:
                raise ConfigError(
                    f"only MongoDB uses this, but the target is {storage.target}; add 'target: mongodb', or remove it",
                    (*key, name),
                )
        return
    for name, meaning in (("db", "database"), ("table", "collection")):
        if not getattr(storage, name):
            raise ConfigError(f"target mongodb needs {name!r}; add the name of the {meaning}", key)
    if not storage.uri.startswith(("mongodb://", "mongodb+srv://")):
        raise ConfigError("is not a MongoDB URI; start it with mongodb:// or mongodb+srv://", (*key, "uri"))
