"""A worker's downloads on their way to `files_dir`: straight there, or from a remote worker through the master.

A file's item is reported done only once the file is in place. So a kill at any moment leaves it whole, or still queued.
"""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

from pdtbf.config.schema import Config
from pdtbf.net.reactor import Reactor
from pdtbf.protocol.client import MasterConnection
from pdtbf.protocol.messages import MasterReply, UploadFile
from pdtbf.store.files import FileFolder, lack_of_room

_PART_BYTES = 2**20
_SYNCING_THREADS = 4
_LOOK_FOR_ROOM_S = 1.0
_LONGEST_HOLD_S = 60.0

# Given None once the file is in place.
OnDelivered = Callable[[OSError | None], None]


class Spool:
    """Takes one body as it arrives."""

    def __init__(self, max_bytes: int, folder: FileFolder | None) -> None:
        self.max_bytes = max_bytes
        self.size = 0
        self.error: OSError | None = None
        # None on a remote worker, whose temporary files have no name and so outlive no kill.
        self.path: Path | None = None
        self.file: IO[bytes] | None = None
        self._folder = folder

    def begin(self) -> None:
        self.discard()
        self.size = 0
        try:
            self.path = self._folder.partial_file(secrets.token_hex(8)) if self._folder else None
            self.file = self.path.open("x+b", buffering=0) if self.path else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            self.error = error
            raise

    def write(self, chunk: bytes) -> None:
        assert self.file is not None
        self.size += len(chunk)
        try:
            while chunk:
                chunk = chunk[self.file.write(chunk) :]
        except OSError as error:
            self.error = error
            raise

    def read_start(self) -> bytes:
        """If it cannot be read, delivering it will fail too."""
        with contextlib.suppress(OSError):
            if self.file is not None:
                return os.pread(self.file.fileno(), _PART_BYTES, 0)
        return b""

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            if self.file is not None:
                self.file.close()
            if self.path is not None:
                self.path.unlink()
        self.file = self.path = None


class FileCourier:
    def __init__(self, config: Config, reactor: Reactor, master: MasterConnection) -> None:
        self._max_bytes = int(config.fetch.max_file_mb * 2**20)
        # The master's settings leave it out.
        self._folder = FileFolder(config) if config.files_dir else None
        self._reactor = reactor
        self._master = master
        self._threads = ThreadPoolExecutor(_SYNCING_THREADS)
        self._spools: set[Spool] = set()
        self._on_answer: dict[int, Callable[[MasterReply], None]] = {}
        self._hold_s = _LOOK_FOR_ROOM_S
        self._own_trouble: str | None = None
        self._masters_troubles: dict[int, str] = {}

    @property
    def trouble(self) -> str | None:
        """Why the worker should take no more work just now."""
        return self._own_trouble or next(iter(self._masters_troubles.values()), None)

    def open(self) -> Spool:
        self._spools.add(spool := Spool(self._max_bytes, self._folder))
        return spool

    def discard(self, spool: Spool) -> None:
        spool.discard()
        self._spools.discard(spool)

    def deliver(self, spool: Spool, item: int, url: str, done: OnDelivered) -> None:
        if self._folder is None or spool.path is None:
            self._send(spool, item, 0, done)
            return

        def published(future: Future[None]) -> None:
            try:
                future.result()
            except OSError as error:
                done(error)
            else:
                self._hold_s = _LOOK_FOR_ROOM_S
                done(None)

        future = self._threads.submit(self._folder.publish, spool.path, url)
        future.add_done_callback(lambda _: self._reactor.call_from_thread(partial(published, future)))

    def hold(self, needed_bytes: int) -> None:
        """Until the disk has room. The least wait grows, since a quota does not show in the free space."""
        if self._own_trouble is None:
            place = self._folder.path if self._folder else Path(tempfile.gettempdir())
            self._own_trouble = lack_of_room(place)
            self._reactor.call_later(self._hold_s, partial(self._look_for_room, place, needed_bytes))
            self._hold_s = min(2 * self._hold_s, _LONGEST_HOLD_S)

    def takes(self, reply: MasterReply) -> bool:
        """Whether it answers a part of a file."""
        if (on_answer := self._on_answer.pop(reply.request_id, None)) is not None:
            on_answer(reply)
        return on_answer is not None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for spool in self._spools:
            spool.discard()

    def _look_for_room(self, place: Path, needed_bytes: int) -> None:
        if shutil.disk_usage(next(each for each in (place, *place.parents) if each.exists())).free > needed_bytes:
            self._own_trouble = None
        else:
            self._reactor.call_later(_LOOK_FOR_ROOM_S, partial(self._look_for_room, place, needed_bytes))

    def _send(self, spool: Spool, item: int, offset: int, done: OnDelivered) -> None:
        """A part at a time, so that neither side holds more."""
        assert spool.file is not None
        try:
            spool.file.seek(offset)
            data = spool.file.read(_PART_BYTES)
        except OSError as error:
            done(error)
            return
        end = offset + len(data)

        def on_answer(reply: MasterReply) -> None:
            self._masters_troubles.pop(item, None)
            if reply.no_room is not None:
                # The master has dropped its partial copy, so that no two files can wait for each other's room.
                self._masters_troubles[item] = reply.no_room
                self._reactor.call_later(_LOOK_FOR_ROOM_S, partial(self._send, spool, item, 0, done))
            elif reply.not_written is not None or end >= spool.size:
                done(None if reply.not_written is None else OSError(0, reply.not_written))
            else:
                self._send(spool, item, end, done)

        self._on_answer[self._master.send(UploadFile(item=item, size=spool.size, offset=offset, data=data))] = on_answer
