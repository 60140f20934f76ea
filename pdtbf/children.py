"""Forking a child that cannot outlive its parent."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence

from pdtbf.errors import PdtbfError
from pdtbf.monitor.console import say
from pdtbf.postbox import Postbox

WATCHED_SIGNALS = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD})
_PR_SET_PDEATHSIG = 1
_CRASHED = 70


def usable_cores() -> Sequence[int | None]:
    """None for each core where the system cannot pin."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return [None] * (os.cpu_count() or 1)


def fork(
    main: Callable[[], int | None], postbox: Postbox, *, close: Sequence[int] = (), core: int | None = None
) -> int:
    """Runs `main` in a child, which exits with its result. `close` are descriptors that the child must not hold."""
    parent = os.getpid()
    sys.stdout.flush()
    # Held back until the child has replaced the parent's handlers.
    signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED_SIGNALS)
    try:
        pid = os.fork()
        if pid == 0:
            status = _CRASHED
            try:
                _settle_in(parent, close, core)
                status = main() or 0
            except PdtbfError as error:
                postbox.last_words, status = str(error), error.exit_status
            except BaseException:
                say(traceback.format_exc().rstrip(), level="error", event="crash")
            finally:
                # What the parent has on its stack is not ours to unwind.
                with contextlib.suppress(OSError, ValueError):
                    sys.stdout.flush()
                os._exit(status)
        return pid
    except OSError as error:
        raise PdtbfError(f"Cannot start another process: {error.strerror}. Try a lower --procs.") from error
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, WATCHED_SIGNALS)


def _settle_in(parent: int, close: Sequence[int], core: int | None) -> None:
    signal.set_wakeup_fd(-1)
    # A terminal sends these to the whole process group. The supervisor decides what they mean.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, WATCHED_SIGNALS)
    for descriptor in close:
        os.close(descriptor)
    if sys.platform == "linux":
        die_with_parent()
        if core is not None:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, {core})
    else:
        threading.Thread(target=_follow_parent, args=(parent,), daemon=True).start()
    if os.getppid() != parent:
        os._exit(_CRASHED)


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _follow_parent(parent: int) -> None:
    pause = threading.Event()
    while os.getppid() == parent:
        pause.wait(0.1)
    os._exit(_CRASHED)
