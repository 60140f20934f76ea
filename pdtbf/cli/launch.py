"""Prepares what the children inherit, checks all that can be checked, and hands over to the supervisor."""

import contextlib
import errno
import resource
import secrets
import socket
import ssl
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pdtbf import fetch
from pdtbf.archive import check_archive
from pdtbf.auth.matches import Challenges, Expiry
from pdtbf.config import Source
from pdtbf.config.schema import DEFAULT_PORT, Config
from pdtbf.dedup.backends import check_backend, for_workers, make_seen
from pdtbf.dedup.seen import SeenSet
from pdtbf.errors import ConfigError, PdtbfError
from pdtbf.frontier.lock import lock_state_dir
from pdtbf.frontier.opening import Intent
from pdtbf.master import MasterPlan, run_master
from pdtbf.monitor.console import keep_secret
from pdtbf.parse import Rules
from pdtbf.parse.selectors import compile_selector
from pdtbf.postbox import Postbox
from pdtbf.protocol.access import Access
from pdtbf.protocol.client import MasterAddress
from pdtbf.protocol.settings import settings_of
from pdtbf.render.needs import check_browser, check_selectors
from pdtbf.store.routes import preload_sinks
from pdtbf.supervisor import Supervisor
from pdtbf.worker import Kit, WorkerPlan, run_worker

_OPEN_FILES = 16_384


def compile_config(source: Source, run_token: str = "") -> tuple[Rules, Access, ssl.SSLContext | None]:
    config = source.config
    try:
        fetch.preload(config.fetch)
        _check_auth(source)
        check_selectors(config)
        check_backend(config.dedup)
        check_archive(config.fetch)
        return Rules(config, source.folder), Access(config, run_token), _server_tls(config)
    except ConfigError as error:
        raise source.explain(error) from error


def launch_crawl(
    source: Source,
    intent: Intent,
    procs: int,
    fleet: Callable[[MasterAddress, bool], None] | None = None,
    *,
    open_dashboard: Callable[[], socket.socket] | None = None,
) -> int:
    """The master and `procs` workers. `fleet` runs in a child, given where the master is and whether it has TLS."""
    config, run_token = source.config, secrets.token_hex(16)
    rules, access, tls = compile_config(source, run_token)
    if procs:
        check_browser(config)
    keep_secret(source.url_secrets)
    preload_sinks(config)
    _raise_file_limit()
    # Before the port, so that a second run of one crawl is told what it really is.
    lock = lock_state_dir(Path(config.state_dir))
    listener = _master_listener(config)
    private_listener = _listen("127.0.0.1", 0) if tls else None
    helpers: list[Callable[[], None]] = []
    if config.serve_practice_shop:
        helpers.append(_practice_shop(config.serve_practice_shop))
    dashboard_listener = open_dashboard() if open_dashboard else None
    host, port = (private_listener or listener).getsockname()[:2]
    address = MasterAddress({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port, run_token)
    if fleet is not None:
        public = MasterAddress(config.master_host, listener.getsockname()[1], run_token)
        helpers.append(partial(fleet, public, tls is not None))
    seen = _make_seen(source, procs)
    master = MasterPlan(
        source=source,
        rules=rules,
        access=access,
        seen=seen,
        listener=listener,
        tls=tls,
        private_listener=private_listener,
        intent=intent,
        dashboard_listener=dashboard_listener,
        procs=procs,
    )
    kit = Kit(settings_of(source, rules), config, rules)
    plan = WorkerPlan(master=address, kit=kit, seen=for_workers(seen), patience_s=float("inf"))
    private = [lock, *(each.fileno() for each in (listener, private_listener, dashboard_listener) if each)]
    return Supervisor(private).run(
        master=partial(run_master, master),
        worker=lambda number, postbox: run_worker(plan, postbox),
        procs=procs,
        helpers=helpers,
    )


def launch_workers(plan: WorkerPlan, procs: int, *, pin: bool) -> int:
    def work(number: int, postbox: Postbox) -> None:
        run_worker(plan, postbox, speaks=number == 0)

    _raise_file_limit()
    return Supervisor().run(worker=work, procs=procs, pin=pin)


def _check_auth(source: Source) -> None:
    config = source.config
    Challenges(config)
    if config.login is not None:
        from pdtbf.auth.solvers import load_solver

        Expiry(config)
        load_solver(config, source.folder)
        for key, css in ((("form",), config.login.form), (("captcha", "image"), config.login.captcha.image)):
            compile_selector("css", css or "form", ("login", *key))
    if config.auth.cookies_file is not None:
        from pdtbf.auth.cookie_file import read_cookie_file

        read_cookie_file(config.auth.cookies_file)


def _server_tls(config: Config) -> ssl.SSLContext | None:
    if config.master_tls is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(config.master_tls.cert_file, config.master_tls.key_file, password="")
    except OSError as error:
        raise ConfigError(
            f"cannot load the certificate and its key ({error.strerror}); both must be PEM files, "
            "the key without a passphrase",
            ("master_tls",),
        ) from error
    return context


def _make_seen(source: Source, procs: int) -> SeenSet:
    try:
        return make_seen(source.config, has_readers=procs > 0)
    except ConfigError as error:
        raise source.explain(error) from None


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=1024)


def _master_listener(config: Config) -> socket.socket:
    host, port = config.master_host, config.master_port
    try:
        if port is None:
            with contextlib.suppress(OSError):
                return _listen(host, DEFAULT_PORT)
        return _listen(host, port or 0)
    except (OSError, UnicodeError) as error:
        raise _cannot_listen(host, port or 0, error, "master_port to another port, or to 0 for any free one") from error


def _practice_shop(port: int) -> Callable[[], None]:
    from pdtbf.demo import serve

    try:
        return partial(serve, _listen("127.0.0.1", port))
    except OSError as error:
        raise _cannot_listen(
            "127.0.0.1", port, error, "serve_practice_shop and the start URL to another port"
        ) from error


def _cannot_listen(host: str, port: int, error: Exception, remedy: str) -> PdtbfError:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return PdtbfError(f"Port {port} on {host} is already in use. Stop what is using it, or set {remedy}.")
    if code == errno.EACCES:
        return PdtbfError(f"This user may not listen on port {port}. Set {remedy}.")
    return PdtbfError(f"Cannot listen on {host} ({error}). Set master_host to an address of this machine.")


def _raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, yet refuses more than 10,240.
    for wanted in (_OPEN_FILES, 10_240):
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            return
