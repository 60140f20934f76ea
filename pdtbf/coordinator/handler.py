"""Answers each request, and hands out work. It has no clock and no loop: its owner passes `now`, and ticks it."""

import contextlib
import os
import signal
from functools import partial

from pdtbf.base.log import say
from pdtbf.base.secrets import Secrets
from pdtbf.config import Source
from pdtbf.config.schema import Task
from pdtbf.coordinator.clients import Access, Client, ClientRegistry, Trust, holds_secrets
from pdtbf.coordinator.files import FileReceiver
from pdtbf.coordinator.logins import Logins
from pdtbf.coordinator.plain_clients import PlainClients, task_setting
from pdtbf.coordinator.storage import Committer, Runner, Upload
from pdtbf.frontier import Frontier, Holder
from pdtbf.pipeline.compiled_config import CompiledConfig
from pdtbf.protocol import messages
from pdtbf.protocol.messages import AnyRequest, MasterReply, Refusal
from pdtbf.protocol.server import Connection, Server
from pdtbf.protocol.untrusted import uploaded_pages, vet
from pdtbf.protocol.work import Lease, Pushback, Release
from pdtbf.state.crawl_db import CrawlDb
from pdtbf.state.meta import Phase
from pdtbf.state.url_status import QUEUED
from pdtbf.store.files import is_out_of_room, lack_of_room
from pdtbf.store.routes import stored_by_workers

TICK_S = 0.25
# In units of `lease_s`: 15 minutes by default.
_PLAIN_LEASE = 30
# A plain client's upload is answered within this time, stored or not.
_PLAIN_UPLOAD_S = 8.0
_MAX_COUNTERS = 200


class RequestHandler:
    def __init__(
        self,
        source: Source,
        compiled: CompiledConfig,
        access: Access,
        db: CrawlDb,
        frontier: Frontier,
        committer: Committer,
        runner: Runner,
    ) -> None:
        self._source = source
        self._config = config = source.config
        self._settings = compiled.settings
        self._access = access
        self._db = db
        self._frontier = frontier
        self._committer = committer
        self._runner = runner
        self.server = Server(self, config.lease_s, runner.fail)
        self.registry = ClientRegistry(frontier, config.lease_s)
        self.logins = Logins(source, db, frontier, runner)
        self._plain = PlainClients(source, compiled, db, frontier, runner)
        self._files = FileReceiver(config, runner)
        # The workers that are waiting for work.
        self._asks: dict[Holder, messages.ApplicationTasks] = {}
        self._ticked_at = float("inf")
        self.is_paused = False
        self.is_draining = False
        self.is_over = False

    @property
    def status(self) -> str:
        if self.is_over:
            return messages.SHUTDOWN
        return messages.PAUSED if self.is_paused or self.is_draining or self._committer.trouble else messages.RUNNING

    @property
    def only_for_workers(self) -> str | None:
        """What holds the crawl up, if it has only plain clients and they can take nothing that is ready."""
        return self._plain.left_for_workers() if self.registry.clients and not self.registry.workers else None

    def on_request(
        self, connection: Connection, request: AnyRequest, now: float, *, old_spelling: bool = False
    ) -> None:
        if isinstance(request, messages.Register):
            self._register(connection, request, now, old_spelling)
            return
        client = self.registry.find(request.client_id)
        if client.connection not in (None, connection) or (connection.is_worker and client.connection is None):
            raise Refusal(messages.NOT_FOUND, "this client_id belongs to another connection; register again")
        client.heard_at, connection.client, is_worker = now, client, client.connection is not None
        match request:
            case messages.ApplicationTasks() if is_worker:
                self._asks[client] = request
            case messages.ApplicationTasks(task_id=task_id):
                self._plain.ask(connection, client, None if task_id is None else self._task(task_id).task_id, now)
            case messages.UploadTasks() if is_worker:
                self._runner.save(self._claim_upload(client, request, now))
            case messages.UploadTasks():
                self._runner.save(self._claim_plain_upload(connection, client, request, now))
            case messages.UploadFile():
                self._files.take(client, request, partial(self._answer_file_part, client, request.request_id))
            case messages.TaskSetting(task_id=task_id):
                secrets = Secrets(self._source.secrets.items(), 1)
                setting = task_setting(self._task(task_id), secrets, trusted=client.trust != Trust.GUEST)
                connection.send({"server_status": self.status} | setting)
            case _:
                connection.send(
                    MasterReply(server_status=self.status, request_id=request.request_id if is_worker else 0)
                )
        self._runner.wake()

    def on_closed(self, connection: Connection, now: float) -> None:
        if (client := connection.client) is not None and client.connection is connection:
            self._drop(client, now)

    def hand_out(self, now: float) -> None:
        frontier, status, workers = self._frontier, self.status, self.registry.workers
        is_open = status == messages.RUNNING and not self._committer.is_congested
        if is_open and self.logins.is_due:
            is_open = False
            if self._db.statuses.counts[QUEUED] and frontier.phase <= Phase.FETCHING:
                self.logins.start(self.registry.grants(), now)
        while frontier.notices:
            say(frontier.notices.popleft(), level="warning")
        # Plain clients first: our workers are always waiting, and would leave them nothing.
        self._plain.hand_out(status, now, is_open=is_open)
        leases: dict[Holder, list[Lease]] = {}
        asks = {worker: ask.slots for worker, ask in self._asks.items() if is_open}
        for holder, lease in frontier.share(asks, len(workers), now):
            leases.setdefault(holder, []).append(lease)
        for worker in [worker for worker in workers if worker in leases]:
            for lease in leases[worker] if worker.trust == Trust.GUEST else ():
                lease.cookies = []
            worker.send(
                MasterReply(server_status=status, request_id=self._asks.pop(worker).request_id, leases=leases[worker])
            )

    def tick(self, now: float) -> None:
        """Ends the leases of clients that are silent or overdue. Due every TICK_S."""
        gap_s, self._ticked_at = now - self._ticked_at, now
        # If the master itself was stopped or busy, nobody is to blame for that silence.
        excused_s = gap_s if gap_s > 4 * TICK_S else 0
        for client in self.registry.clients.values():
            client.heard_at += excused_s
        for client in self.registry.silent(now):
            say(f"Client {client.name} fell silent; its URLs go back to the queue.", level="warning")
            if client.pid and stored_by_workers(self._config):
                # Frozen in the middle of a write, it would finish that write over whoever does its pages next.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(client.pid, signal.SIGKILL)
            self._drop(client, now)
        for client in [client for client in self.registry.clients.values() if client.grants]:
            # A large file takes as long as it takes. The worker gives it up if it comes too slowly.
            if (oldest := next((each for each in client.grants.values() if not each.lane.has_files), None)) is None:
                continue
            overdue_s = now - oldest.granted_at - _PLAIN_LEASE * self._config.lease_s
            if overdue_s > 0 and client.connection is None:
                self._runner.save(Upload(self._plain.expire(oldest, now), lambda ignored: None))
            elif overdue_s > 0 and not client.trouble:
                # A worker's fetches end by themselves, after 21 requests at worst, so this is only a last resort.
                delay_s = host.delay_s if (host := self._frontier.host(oldest.host)) else 0
                if overdue_s > 21 * (self._config.fetch.timeout_s + delay_s):
                    self._drop(client, now)
        self.server.close_stalled(now, excused_s)

    def set_paused(self, is_paused: bool) -> None:
        """Workers finish the requests in flight and give the rest of their leases back."""
        self.is_paused = is_paused
        for worker in self.registry.workers if is_paused else ():
            worker.send(MasterReply(server_status=self.status, recalled=list(worker.grants)))
        self._runner.wake()

    def drain(self) -> None:
        self.is_draining = True
        for worker in self.registry.workers:
            worker.send(MasterReply(server_status=self.status, drain=True))

    def announce_end(self) -> None:
        self.is_over = True
        for worker in self.registry.workers:
            worker.send(MasterReply(server_status=self.status))

    def _register(self, connection: Connection, request: messages.Register, now: float, old_spelling: bool) -> None:
        trust = self._access.trust(connection.peer, request.token)
        is_worker = request.protocol != 0
        if connection.is_binary:
            raise Refusal(messages.BAD_REQUEST, "this connection has registered already; open another")
        if is_worker:
            self._check_worker(request, trust)
        client = self.registry.add(
            name=ascii(str(request.client_name or connection.peer)[:80]),
            trust=trust,
            connection=connection if is_worker else None,
            own_sink=request.own_sink and not self._db.meta.reparse,
            heard_at=now,
            core=request.core,
            pid=request.pid if trust == Trust.FORKED else 0,
        )
        connection.client = client
        if is_worker:
            reply = MasterReply(server_status=self.status, client_id=client.id, crawl_id=self._db.meta.crawl_id)
            reply.keys_as_shown = self._db.meta.keys_as_shown
            reply.shares_cookies = trust != Trust.GUEST
            reply.master_stores = self._db.meta.reparse
            if request.settings_digest != self._settings.digest:
                reply.settings = self._settings
            connection.send(reply)
            if request.died_on is not None:
                self._frontier.blame(request.died_on, for_memory=request.died_of_memory)
        else:
            connection.send({"server_status": self.status, "CLIENT_ID" if old_spelling else "client_id": client.id})
        if request.encoding == "msgpack":
            connection.switch_to_msgpack(is_worker=is_worker, is_trusted=trust != Trust.GUEST)

    def _check_worker(self, request: messages.Register, trust: Trust) -> None:
        if request.protocol != messages.PROTOCOL_VERSION or request.encoding != "msgpack":
            raise Refusal(
                messages.VERSION,
                f"this master speaks protocol {messages.PROTOCOL_VERSION} in msgpack, not {request.protocol} in "
                f"{request.encoding}; run the same version of pdtbf on both",
            )
        if trust == Trust.GUEST and self._config.token:
            raise Refusal(messages.NOT_ALLOWED, "allow_clients is for plain clients; a worker needs PDTBF_TOKEN")
        if trust == Trust.GUEST and holds_secrets(self._source):
            raise Refusal(
                messages.NOT_ALLOWED,
                "this crawl uses headers, proxies or credentials, which go only to token holders; "
                "set `token` in the master's config and PDTBF_TOKEN for the worker",
            )

    def _claim_upload(self, worker: Client, upload: messages.UploadTasks, now: float) -> Upload:
        db = self._db
        if worker.trust != Trust.FORKED:
            vet(upload)
        worker.trouble = upload.trouble
        if upload.cookies and worker.trust != Trust.GUEST:
            db.put_cookies(upload.cookies)
        if len(db.counts) + len(upload.counts) <= _MAX_COUNTERS:
            db.counts.update(upload.counts)
        db.note_filled(upload.filled)
        self._committer.note_refused(upload.refused)
        resting = {
            worker.grants[release.lease].host
            for release in upload.released
            if release.lease in worker.grants and (release.retry_after_s or release.pushback == Pushback.CHALLENGE)
        }
        claimed = self._frontier.claim(worker, upload.released, upload.pages, now)
        for each in self.registry.workers if resting else ():
            if recalled := [grant.id for grant in each.grants.values() if grant.slots and grant.host in resting]:
                each.send(MasterReply(server_status=self.status, recalled=recalled))
        worker.pages += len(claimed)
        strays = [] if len(claimed) == len(upload.pages) else [page.id for page in upload.pages]
        request_id = upload.request_id

        def acknowledge(ignored: list[int] | None) -> None:
            worker.send(MasterReply(server_status=self.status, request_id=request_id, ignored=strays or ignored or []))

        return Upload(claimed, acknowledge, worker.own_sink)

    def _answer_file_part(self, worker: Client, request_id: int, error: OSError | None) -> None:
        reply = MasterReply(server_status=self.status, request_id=request_id)
        if error is not None and is_out_of_room(error):
            reply.no_room = lack_of_room("the master's files_dir")
        elif error is not None:
            reply.not_written = f"at the master: {error.strerror}"
        worker.send(reply)

    def _claim_plain_upload(
        self, connection: Connection, client: Client, upload: messages.UploadTasks, now: float
    ) -> Upload:
        pages = uploaded_pages(upload.items)
        if self._committer.trouble:
            raise Refusal(messages.NOT_STORED, "the database is not available just now; upload again")
        claimed, unknown = self._plain.claim(
            client, None if upload.task_id is None else str(upload.task_id), pages, now
        )
        client.pages += len(claimed)
        # A plain client releases nothing, and its last pages may have been uploaded by another.
        for each in self.registry.clients.values():
            done = [grant.id for grant in each.grants.values() if each.connection is None and not grant.rows]
            self._frontier.claim(each, [Release(lease=lease, answered=1) for lease in done], [], now)
        return Upload(
            claimed, partial(self._answer_plain_upload, connection, unknown), give_up_at=now + _PLAIN_UPLOAD_S
        )

    def _answer_plain_upload(self, connection: Connection, unknown: list[str], ignored: list[int] | None) -> None:
        if ignored is None:
            connection.refuse(Refusal(messages.NOT_STORED, "the database did not take it in time; upload again"))
        elif unknown:
            info = (
                f"{len(unknown)} URL(s) were never queued for this task, or were given up, such as {unknown[0][:200]!r}"
            )
            connection.refuse(Refusal(messages.UNKNOWN_URL, f"{info}; the other pages are stored"))
        else:
            connection.send({"server_status": self.status})

    def _task(self, task_id: str | int) -> Task:
        tasks = {task.task_id: task for task in self._config.tasks}
        if str(task_id) not in tasks:
            raise Refusal(
                messages.UNKNOWN_TASK, f"there is no task {str(task_id)!r}; the tasks are: {', '.join(tasks)}"
            )
        return tasks[str(task_id)]

    def _drop(self, client: Client, now: float) -> None:
        self._asks.pop(client, None)
        self._plain.forget(client)
        self._files.forget(client)
        self.registry.drop(client, now)
        self._runner.wake()
