"""Prepares what the children inherit, checks all that can be checked, and hands over to the supervisor."""

import contextlib
import errno
import os
import secrets
import socket
import ssl
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pdtbf.auth.cookie_file import check_cookie_file
from pdtbf.auth.solvers import load_solver
from pdtbf.base.errors import ConfigError, PdtbfError
from pdtbf.base.log import keep_secret, say
from pdtbf.config import Source
from pdtbf.config.schema import DEFAULT_PORT, Config
from pdtbf.coordinator.archive_files import check_archive
from pdtbf.coordinator.clients import Access
from pdtbf.dedup.backends import check_backend, for_workers, make_seen
from pdtbf.fetch.site import Sites
from pdtbf.master import MasterPlan, run_master
from pdtbf.net.engine import open_files_limit, preload
from pdtbf.parse.steps import compile_selector
from pdtbf.pipeline.compiled_config import CompiledConfig, compile_source
from pdtbf.pipeline.watchdog import Scoreboard
from pdtbf.process.children import usable_cores
from pdtbf.protocol.client import MasterAddress
from pdtbf.render import check_browser, check_selectors
from pdtbf.state.opening import Intent
from pdtbf.state.schema import lock_state_dir
from pdtbf.store.files import FileFolder
from pdtbf.store.routes import preload_sinks
from pdtbf.supervisor import Supervisor
from pdtbf.worker import WorkerPlan, run_worker

DASHBOARD_PORT = 20080
_LOOPBACK = "127.0.0.1"


def compile_config(source: Source) -> CompiledConfig:
    """Finds every fault that can be found without fetching anything."""
    config = source.config
    with source.origins.explaining():
        preload(config.fetch)
        Sites(config)
        if config.login is not None:
            load_solver(config, source.folder)
            for key, css in ((("form",), config.login.form), (("captcha", "image"), config.login.captcha.image)):
                compile_selector("css", css or "form", ("login", *key))
            for index, step in enumerate(config.login.steps):
                compile_selector("css", step.form or "form", ("login", "steps", index, "form"))
        check_cookie_file(config)
        check_selectors(config)
        check_backend(config.dedup)
        check_archive(config.fetch)
        compiled = compile_source(source)
        Access(config, "")
        _server_tls(config)
        return compiled


def launch_crawl(
    source: Source,
    intent: Intent,
    procs: int | None,
    fleet: Callable[[MasterAddress, bool], None] | None = None,
    *,
    dashboard: bool = False,
    dashboard_port: int | None = None,
) -> int:
    """The master and `procs` workers. `fleet` runs in a child, given where the master is and whether it has TLS."""
    config, run_token = source.config, secrets.token_hex(16)
    compiled, tls = compile_config(source), _server_tls(config)
    procs = len(usable_cores()) if procs is None else procs
    if procs:
        check_browser(config)
    keep_secret(source.url_secrets)
    if hosts := ", ".join(config.fetch.insecure_hosts):
        risk = "so anyone on the way can read or change what is sent and received"
        say(f"fetch.insecure_hosts: the certificates of {hosts} are not checked, {risk}.", level="warning")
    preload_sinks(config)
    open_files_limit()
    # Before the port, so that a second run of one crawl is told what it really is.
    lock = lock_state_dir(Path(config.state_dir))
    remedy = "master_port to another port, or to 0 for any free one"
    listener = _listen_for_config(config.master_host, config.master_port, remedy)
    private_listener = _listen(_LOOPBACK, 0) if tls else None
    dashboard_listener = listen_for_dashboard(dashboard_port) if dashboard or dashboard_port is not None else None
    helpers: list[Callable[[], None]] = []
    if config.serve_practice_shop:
        from pdtbf.demo import serve

        remedy = "serve_practice_shop and the start URL to another port"
        helpers.append(partial(serve, _listen_for_config(_LOOPBACK, config.serve_practice_shop, remedy)))
    if fleet is not None:
        public = MasterAddress(config.master_host, listener.getsockname()[1], run_token)
        helpers.append(partial(fleet, public, tls is not None))
    with source.origins.explaining():
        seen = make_seen(config, has_readers=procs > 0)
    master = MasterPlan(
        source=source,
        compiled=compiled,
        access=Access(config, run_token),
        seen=seen,
        listener=listener,
        tls=tls,
        private_listener=private_listener,
        dashboard_listener=dashboard_listener,
        intent=intent,
        procs=procs,
    )
    host, port = (private_listener or listener).getsockname()[:2]
    address = MasterAddress({"0.0.0.0": _LOOPBACK, "::": "::1"}.get(host, host), port, run_token)
    plan = WorkerPlan(master=address, compiled=compiled, seen=for_workers(seen), wait_s=float("inf"))
    private = [lock, *(each.fileno() for each in (listener, private_listener, dashboard_listener) if each)]
    supervisor = Supervisor(lambda number, scoreboard: run_worker(plan, scoreboard), procs, private=private)
    files = FileFolder(config)
    if compiled.rules.names_files:
        files.prepare()
    status = supervisor.run(partial(run_master, master), helpers)
    files.tidy()
    return status


def launch_workers(plan: WorkerPlan, procs: int | None, *, pin: bool) -> int:
    def work(number: int, scoreboard: Scoreboard) -> None:
        run_worker(plan, scoreboard, speaks=number == 0)

    return Supervisor(work, procs or len(usable_cores()), pin=pin).run()


def _listen(host: str, port: int | None, usual_port: int = 0) -> socket.socket:
    """With no port asked for, the usual one or, if that is taken, any."""
    if port is None:
        with contextlib.suppress(OSError):
            return _listen(host, usual_port)
    return socket.create_server(
        (host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
    )


def _listen_for_config(host: str, port: int | None, remedy: str) -> socket.socket:
    try:
        return _listen(host, port, DEFAULT_PORT)
    except (OSError, UnicodeError) as error:
        if (code := getattr(error, "errno", None)) == errno.EADDRINUSE:
            message = f"Port {port} on {host} is already in use. Stop what is using it, or set {remedy}."
        elif code == errno.EACCES:
            message = f"This user may not listen on port {port}. Set {remedy}."
        else:
            message = f"Cannot listen on {host} ({error}). Set master_host to an address of this machine."
        raise PdtbfError(message) from error


def listen_for_dashboard(port: int | None) -> socket.socket:
    """On loopback, whatever `master_host` says."""
    try:
        return _listen(_LOOPBACK, port, DASHBOARD_PORT)
    except OSError as error:
        raise PdtbfError(
            f"The dashboard cannot listen on port {port} ({os.strerror(error.errno or 0)}). "
            "Give another --dashboard-port, or 0 for any free one."
        ) from error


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
