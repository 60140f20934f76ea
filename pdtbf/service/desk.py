"""Answers each request, and keeps work flowing between them."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from functools import partial
from time import monotonic, time

from pdtbf.config import Source
from pdtbf.errors import PdtbfError
from pdtbf.frontier.fates import QUEUED
from pdtbf.frontier.frontier import Frontier
from pdtbf.monitor.console import say
from pdtbf.parse import Rules
from pdtbf.protocol import messages
from pdtbf.protocol.access import Access, Standing
from pdtbf.protocol.messages import AnyRequest, Refusal, Reply
from pdtbf.protocol.server import Connection, Server
from pdtbf.protocol.settings import holds_secrets, settings_of, task_setting
from pdtbf.protocol.spelling import uploaded_pages
from pdtbf.protocol.work import Pushback
from pdtbf.service.committer import Committer
from pdtbf.service.dispatch import Dispatch
from pdtbf.service.plain_leases import PlainLeases
from pdtbf.service.plain_uploads import PlainUploads
from pdtbf.service.roster import Client, Roster
from pdtbf.service.sessions import Sessions
from pdtbf.service.vetting import vet
from pdtbf.store.routes import stored_by_workers

# In units of `lease_s`: 15 minutes by default.
_PLAIN_LEASE = 30
# A plain client's upload is answered within this time, stored or not.
_PLAIN_UPLOAD_S = 8.0
_MAX_COUNTERS = 200


class Desk:
    def __init__(
        self,
        source: Source,
        rules: Rules,
        access: Access,
        frontier: Frontier,
        before_commit: Callable[[], None],
        on_idle: Callable[[], None],
        on_fatal: Callable[[PdtbfError], None],
    ) -> None:
        """`on_idle` runs whenever no URL is out."""
        self._source = source
        self._config = config = source.config
        self._access = access
        self._frontier = frontier
        self._on_idle = on_idle
        self._on_fatal = on_fatal
        self._settings = settings_of(source, rules)
        self._loop = asyncio.get_running_loop()
        call_soon = self._loop.call_soon_threadsafe
        self.server = Server(self, config.lease_s)
        self.roster = Roster(frontier, config.lease_s)
        self.committer = Committer(source, frontier, call_soon, before_commit, self.wake)
        self.sessions = Sessions(source, frontier, self.roster, call_soon, self.wake)
        self._dispatch = Dispatch(frontier, self.roster.workers)
        self._plain_leases = PlainLeases(source, frontier, call_soon, self.wake)
        self._plain_uploads = PlainUploads(source, rules, frontier)
        self._is_awake = False
        self._alarm: asyncio.TimerHandle | None = None
        self.is_paused = False
        self.is_draining = False
        self.is_over = False

    @property
    def status(self) -> str:
        if self.is_over:
            return messages.SHUTDOWN
        is_held = self.is_paused or self.is_draining or self.committer.trouble
        return messages.PAUSED if is_held else messages.RUNNING

    def wake(self) -> None:
        """Hands out work once the requests that have already arrived are read."""
        if not self._is_awake:
            self._is_awake = True
            self._loop.call_soon(self._hand_out)

    def tick(self, now: float) -> None:
        for client in self.roster.silent(now):
            say(f"Client {client.name} fell silent; its URLs go back to the queue.", level="warning")
            if client.pid and stored_by_workers(self._config):
                # Frozen in the middle of a write, it would finish that write over whoever does its pages next.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(client.pid, signal.SIGKILL)
            self._drop(client)
        plain_lease_s = _PLAIN_LEASE * self._config.lease_s
        # A worker's fetches end by themselves, after 21 requests at worst, so this is only a last resort.
        worker_lease_s = plain_lease_s + 21 * self._config.fetch.timeout_s
        for client in list(self.roster.clients.values()):
            oldest = next(iter(client.grants.values()), None)
            if oldest is None:
                continue
            if client.connection is None and now - oldest.granted_at > plain_lease_s:
                self._plain_leases.expire(oldest, now)
            elif (
                now - oldest.granted_at > worker_lease_s + 21 * oldest.lane.host.throttle.delay_s and not client.trouble
            ):
                self._drop(client)
        self.server.close_stalled(now)
        self.wake()

    def excuse_pause(self, seconds: float) -> None:
        self.roster.excuse_pause(seconds)
        self.server.excuse_pause(seconds)

    def set_paused(self, is_paused: bool) -> None:
        """Workers finish the requests in flight and give the rest of their leases back."""
        self.is_paused = is_paused
        for worker in self.roster.workers if is_paused else ():
            assert worker.connection is not None
            worker.connection.send(Reply(server_status=self.status, recalled=list(worker.grants)))
        self.wake()

    def drain(self) -> None:
        self.is_draining = True
        for worker in self.roster.workers:
            assert worker.connection is not None
            worker.connection.send(Reply(server_status=self.status, drain=True))
        self.wake()

    def announce_end(self) -> None:
        self.is_over = True
        for worker in self.roster.workers:
            assert worker.connection is not None
            worker.connection.send(Reply(server_status=self.status))
        self.wake()

    def on_fatal(self, error: PdtbfError) -> None:
        self._on_fatal(error)

    def on_closed(self, connection: Connection) -> None:
        client: Client | None = connection.client
        if client is not None and client.connection is connection:
            self._drop(client)

    def on_request(self, connection: Connection, request: AnyRequest, *, old_spelling: bool) -> None:
        if isinstance(request, messages.Register):
            self._register(connection, request, old_spelling)
            return
        client = self.roster.find(request.client_id)
        if client.connection not in (None, connection) or (connection.is_worker and client.connection is None):
            raise Refusal(messages.NOT_FOUND, "this client_id belongs to another connection; register again")
        client.heard_at = monotonic()
        connection.client = client
        if isinstance(request, messages.TaskSetting):
            self._describe_task(connection, client, str(request.task_id))
        elif client.connection is not None:
            self._serve_worker(connection, client, request)
        elif isinstance(request, messages.UploadTasks):
            self._take_plain_upload(connection, client, request)
        elif isinstance(request, messages.ApplicationTasks):
            self._plain_leases.ask(connection, client, _task_id(request), client.heard_at)
            self.wake()
        else:
            connection.send({"server_status": self.status})

    def _register(self, connection: Connection, request: messages.Register, old_spelling: bool) -> None:
        standing = self._access.standing(connection.peer, request.token)
        is_worker = request.protocol != 0
        if connection.is_binary:
            raise Refusal(messages.BAD_REQUEST, "this connection has registered already; open another")
        if is_worker:
            self._check_worker(request, standing)
        client = self.roster.add(
            name=ascii(str(request.client_name or connection.peer)[:80]),
            standing=standing,
            connection=connection if is_worker else None,
            own_sink=request.own_sink,
            heard_at=monotonic(),
            core=request.core,
            pid=request.pid if standing == Standing.FORKED else 0,
        )
        connection.client = client
        if is_worker:
            reply = Reply(
                server_status=self.status,
                client_id=client.id,
                crawl_id=self._frontier.ledger.meta["crawl_id"],
            )
            reply.shares_cookies = standing != Standing.GUEST
            if request.settings_digest != self._settings.digest:
                reply.settings = self._settings
            connection.send(reply)
            if request.died_on is not None:
                self._frontier.outcomes.blame(request.died_on)
        else:
            connection.send({"server_status": self.status, "CLIENT_ID" if old_spelling else "client_id": client.id})
        if request.encoding == "msgpack":
            connection.switch_to_msgpack(is_worker=is_worker, is_trusted=standing != Standing.GUEST)

    def _check_worker(self, request: messages.Register, standing: Standing) -> None:
        if request.protocol != messages.PROTOCOL_VERSION or request.encoding != "msgpack":
            raise Refusal(
                messages.VERSION,
                f"this master speaks protocol {messages.PROTOCOL_VERSION} in msgpack, not {request.protocol} in "
                f"{request.encoding}; run the same version of pdtbf on both",
            )
        if standing == Standing.GUEST and self._config.token:
            raise Refusal(messages.NOT_ALLOWED, "allow_clients is for plain clients; a worker needs PDTBF_TOKEN")
        if standing == Standing.GUEST and holds_secrets(self._source):
            raise Refusal(
                messages.NOT_ALLOWED,
                "this crawl uses headers, proxies or credentials, which go only to token holders; "
                "set `token` in the master's config and PDTBF_TOKEN for the worker",
            )

    def _serve_worker(self, connection: Connection, worker: Client, request: AnyRequest) -> None:
        if isinstance(request, messages.ApplicationTasks):
            self._dispatch.ask(worker, request.request_id, request.slots)
            self.wake()
        elif isinstance(request, messages.UploadTasks):
            self._take_upload(connection, worker, request)
        else:
            connection.send(Reply(server_status=self.status, request_id=request.request_id))

    def _take_upload(self, connection: Connection, worker: Client, upload: messages.UploadTasks) -> None:
        frontier, now = self._frontier, worker.heard_at
        if worker.standing != Standing.FORKED:
            vet(upload)
        worker.trouble = upload.trouble
        if upload.cookies and worker.standing != Standing.GUEST:
            frontier.cookies.update(upload.cookies, time())
        if len(frontier.outcomes.counts) + len(upload.counts) <= _MAX_COUNTERS:
            frontier.outcomes.counts.update(upload.counts)
        frontier.outcomes.note_filled(upload.filled)
        self.committer.note_refused(upload.refused)
        for release in upload.released:
            grant = worker.grants.get(release.lease)
            frontier.release(worker, release, now)
            if grant is not None and (release.retry_after_s or release.pushback == Pushback.CHALLENGE):
                self._dispatch.recall(grant.lane.host, self.status)
        self.sessions.inspect(upload.pages)
        claim = frontier.leases.claim
        claimed = [(row, page) for page in upload.pages if (row := claim(page.id, worker)) is not None]
        worker.pages += len(claimed)
        strays = [] if len(claimed) == len(upload.pages) else [page.id for page in upload.pages]
        request_id = upload.request_id

        def acknowledge(ignored: list[int] | None) -> None:
            connection.send(Reply(server_status=self.status, request_id=request_id, ignored=strays or ignored or []))

        self.committer.take(claimed, acknowledge, own_sink=worker.own_sink)
        self.wake()

    def _take_plain_upload(self, connection: Connection, client: Client, upload: messages.UploadTasks) -> None:
        pages = uploaded_pages(upload.items)
        if self.committer.trouble:
            raise Refusal(messages.NOT_STORED, "the database is not available just now; upload again")
        claimed, unknown = self._plain_uploads.claim(client, _task_id(upload), pages)
        client.pages += len(claimed)
        for each in self.roster.clients.values():
            for grant in list(each.grants.values()) if each.connection is None else ():
                self._plain_leases.release_if_done(grant, client.heard_at)
        answer = partial(self._answer_plain_upload, connection, unknown)
        self.committer.take(claimed, answer, give_up_at=client.heard_at + _PLAIN_UPLOAD_S)

    def _answer_plain_upload(self, connection: Connection, unknown: list[str], ignored: list[int] | None) -> None:
        if ignored is None:
            connection.refuse(Refusal(messages.NOT_STORED, "the database did not take it in time; upload again"))
        elif unknown:
            info = f"{len(unknown)} URL(s) were never queued for this task, such as {unknown[0][:200]!r}"
            connection.refuse(Refusal(messages.UNKNOWN_URL, f"{info}; the other pages are stored"))
        else:
            connection.send({"server_status": self.status})

    def _describe_task(self, connection: Connection, client: Client, task_id: str) -> None:
        task = next((task for task in self._config.tasks if task.task_id == task_id), None)
        if task is None:
            known = ", ".join(task.task_id for task in self._config.tasks)
            raise Refusal(messages.UNKNOWN_TASK, f"there is no task {task_id!r}; the tasks are: {known}")
        setting = task_setting(task, self._source.secrets, trusted=client.standing != Standing.GUEST)
        connection.send({"server_status": self.status} | setting)

    def _drop(self, client: Client) -> None:
        self._dispatch.forget(client)
        self._plain_leases.forget(client)
        self.roster.drop(client, monotonic())
        self.wake()

    def _hand_out(self) -> None:
        self._is_awake = False
        frontier, now, status = self._frontier, monotonic(), self.status
        is_open = status == messages.RUNNING and not self.committer.is_congested
        if is_open and self.sessions.needs_login:
            is_open = False
            if frontier.ledger.fates.counts[QUEUED] and not frontier.is_at_page_limit:
                self.sessions.tend()
        while frontier.notices:
            say(frontier.notices.popleft(), level="warning")
        # Plain clients first: our workers are always waiting, and would leave them nothing.
        self._plain_leases.hand_out(status, now, is_open=is_open)
        if is_open:
            self._dispatch.hand_out(status, now)
        wake_at = frontier.next_wake()
        if wake_at is not None and wake_at > now and (self._alarm is None or not now < self._alarm.when() <= wake_at):
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm = self._loop.call_at(wake_at, self.wake)
        if not frontier.leases.out:
            self._on_idle()


def _task_id(request: messages.ApplicationTasks | messages.UploadTasks) -> str | None:
    return None if request.task_id is None else str(request.task_id)
