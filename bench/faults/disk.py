"""A state folder that can be made to refuse writes, without filling any real disk."""

import contextlib
import os
import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Self

# The write-ahead log may reach 80 MB.
_TMPFS_SIZE = "128m"
# Less than the write-ahead log soon holds, and more than the run's messages, which go to a file too.
_FILE_LIMIT_BYTES = 64 * 2**10


class SmallDisk:
    """A tmpfs of its own for root. Otherwise a plain folder, and a limit on the size of the master's files."""

    def __init__(self, folder: Path, *, mount: bool = True) -> None:
        self.folder = folder
        self.is_mounted = False
        self._may_mount = mount and os.geteuid() == 0

    def __enter__(self) -> Self:
        self.folder.mkdir()
        if self._may_mount:
            command = ["mount", "-t", "tmpfs", "-o", f"size={_TMPFS_SIZE}", "tmpfs", str(self.folder)]
            self.is_mounted = subprocess.run(command, capture_output=True).returncode == 0
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self.is_mounted:
            # Lazily, since a killed process may not have let go of its files yet.
            subprocess.run(["umount", "--lazy", str(self.folder)], check=True)

    def full(self, master: int) -> contextlib.AbstractContextManager[None]:
        return self._ballast() if self.is_mounted else _file_limit(master)

    @contextlib.contextmanager
    def _ballast(self) -> Iterator[None]:
        path = self.folder / "ballast"
        try:
            with path.open("wb", buffering=0) as file, contextlib.suppress(OSError):
                while True:
                    file.write(bytes(2**20))
            yield
        finally:
            path.unlink()


@contextlib.contextmanager
def _file_limit(pid: int) -> Iterator[None]:
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (_FILE_LIMIT_BYTES, before[1]))
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
