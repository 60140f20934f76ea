"""One writer for a state folder. The kernel drops the lock when its holders die, however they die."""

import fcntl
import os
import time
from pathlib import Path

from pdtbf.errors import PdtbfError

LOCK_NAME = "lock"
# A killed run's children take a moment to follow it, and `pdtbf status` touches the lock for an instant.
_PATIENCE_S = 1.0


def lock_state_dir(state_dir: Path) -> int:
    """Returns the descriptor that holds the lock. Forked children hold it too, until they close it."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(state_dir / LOCK_NAME, os.O_CREAT | os.O_RDWR, 0o644)
    except OSError as error:
        raise PdtbfError(
            f"Cannot write to {state_dir}: {error.strerror}. Set state_dir to a folder that you can write to."
        ) from error
    deadline = time.monotonic() + _PATIENCE_S
    while not try_lock(descriptor, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            holder = os.pread(descriptor, 32, 0).decode(errors="replace").strip() or "unknown"
            os.close(descriptor)
            raise PdtbfError(
                f"This crawl is already running: process {holder} holds the lock on {state_dir}. "
                "Watch it with `pdtbf status`, or stop it first."
            )
        time.sleep(0.02)
    try:
        os.pwrite(descriptor, b"%-20d\n" % os.getpid(), 0)
    except OSError as error:
        os.close(descriptor)
        raise PdtbfError(f"Cannot write to {state_dir}: {error.strerror}. Make room on its disk.") from error
    return descriptor


def lock_holder(state_dir: Path) -> int | None:
    """The process id of the live run, if there is one."""
    try:
        with open(state_dir / LOCK_NAME, "rb") as file:
            return None if try_lock(file.fileno(), fcntl.LOCK_SH) else int(file.read())
    except (OSError, ValueError):
        return None


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
