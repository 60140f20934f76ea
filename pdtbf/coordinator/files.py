"""Takes the files that remote workers send, a part at a time. The master alone decides where each goes."""

import contextlib
import errno
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pdtbf.config.schema import Config
from pdtbf.coordinator.clients import Client
from pdtbf.coordinator.storage import Runner
from pdtbf.protocol.messages import BAD_REQUEST, Refusal, UploadFile
from pdtbf.store.files import FileFolder


class FileReceiver:
    def __init__(self, config: Config, runner: Runner) -> None:
        self._folder = FileFolder(config)
        self._max_bytes = config.fetch.max_file_mb * 2**20
        self._runner = runner
        # For each worker's unfinished files: where the next part begins, or None while one is being written.
        self._offsets: dict[Client, dict[str, int | None]] = {}

    def take(self, worker: Client, part: UploadFile, answer: Callable[[OSError | None], None]) -> None:
        grant = next((grant for grant in worker.grants.values() if part.item in grant.rows), None)
        row = grant and grant.rows[part.item]
        if not (grant and row and row.options and row.options.file):
            raise Refusal(BAD_REQUEST, "this worker holds no lease on that file")
        name, offsets = f"{grant.id}-{row.id}", self._offsets.setdefault(worker, {})
        end = part.offset + len(part.data)
        if part.offset != offsets.get(name, 0) or not end <= part.size <= self._max_bytes:
            raise Refusal(BAD_REQUEST, "a file's parts must come one by one, in order, and within fetch.max_file_mb")
        offsets[name] = None

        def written(error: OSError | None, now: float) -> None:
            if error is None and end < part.size and worker in self._offsets:
                offsets[name] = end
            else:
                del offsets[name]
                self._remove(name)
            answer(error)

        self._runner.in_thread(partial(self._write, name, row.options.request_url or row.url, part), written)

    def forget(self, worker: Client) -> None:
        for name in self._offsets.pop(worker, ()):
            self._remove(name)

    def _write(self, name: str, url: str, part: UploadFile) -> OSError | None:
        try:
            path: Path = self._folder.partial_file(name)
            if not part.offset and shutil.disk_usage(path.parent).free < part.size:
                return OSError(errno.ENOSPC, "No space left on device")
            # Not "ab": if the earlier parts have been deleted meanwhile, that must be a fault.
            with path.open("r+b" if part.offset else "wb") as file:
                file.seek(part.offset)
                file.write(part.data)
            if part.offset + len(part.data) == part.size:
                self._folder.publish(path, url)
        except OSError as error:
            return error
        return None

    def _remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self._folder.partial / name).unlink()
