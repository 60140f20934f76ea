"""Running a crawl from Python."""

import contextlib
import hashlib
import io
import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdtbf.base.audience import for_python
from pdtbf.base.errors import PdtbfError, UsageError
from pdtbf.base.log import say, write
from pdtbf.process import callables

if TYPE_CHECKING:
    from pdtbf.config import Source

ConfigLike = str | os.PathLike[str] | Mapping[str, Any]
_ERROR_LINES = 12


class Crawl:
    """A config and what its crawl has stored. Making one checks the config, and fetches nothing."""

    def __init__(self, config: ConfigLike) -> None:
        named = callables.name_callables(config) if isinstance(config, Mapping) else (Path(config).absolute(), {})
        self._config: Path | dict[str, Any] = named[0]
        self._callables = named[1]
        self._folder = Path.cwd()
        self._source = _load_source(self._config, self._folder)

    def records(self, task: str | int | None = None) -> Iterator[dict[str, Any]]:
        """Streams the records of all tasks, or of one."""
        from pdtbf.state.records import iter_records

        with self._rewording():
            yield from iter_records(self._source.config, None if task is None else str(task))

    def changes(self, task: str | int | None = None) -> Iterator[dict[str, Any]]:
        """Streams the records that the last finished pass found new, changed or gone, as `pdtbf changes` does."""
        from pdtbf.state.versions import iter_changes

        with self._rewording():
            yield from iter_changes(self._source.config, None if task is None else str(task))

    def status(self) -> dict[str, Any]:
        """What `pdtbf status --json` prints."""
        import msgspec

        from pdtbf.monitor.stats import read_status

        with self._rewording():
            status: dict[str, Any] = msgspec.to_builtins(read_status(Path(self._source.config.state_dir)))
        return status

    def gaps(self) -> list[dict[str, Any]]:
        """The signs that data may be missing or wrong, as in `status()`."""
        return list(self.status()["gaps"])

    def failed(self) -> Iterator[dict[str, Any]]:
        """Streams the URLs that failed, as `pdtbf failed -o -` gives them."""
        from pdtbf.state.history import open_history

        with self._rewording(), open_history(self._source) as history:
            yield from history.listing("failed")

    def retry(self, *reasons: str) -> int:
        """Queues the failed URLs again for the next `run`, or only those with these reasons. Returns how many."""
        from pdtbf.monitor.retry import requeue_failures

        with self._rewording():
            return requeue_failures(self._source, reasons)

    def _reworded(self, text: str) -> str:
        return for_python(text, has_file=isinstance(self._config, Path))

    @contextlib.contextmanager
    def _rewording(self) -> Iterator[None]:
        try:
            yield
        except PdtbfError as error:
            error.args = (self._reworded(str(error)),)
            raise


def run(
    config: ConfigLike,
    *,
    procs: int | None = None,
    fresh: bool = False,
    recrawl: bool = False,
    reparse: bool = False,
    prune: bool = False,
    accept_changes: bool = False,
    quiet: bool = False,
) -> Crawl:
    """Does what `pdtbf run` does, and returns when the crawl has ended."""
    if procs is not None and procs < 1:
        raise UsageError(f"procs is {procs}; give 1 or more, or leave it out to use every core.")
    crawl = Crawl(config)
    intent = {"fresh": fresh, "recrawl": recrawl, "reparse": reparse, "prune": prune, "accept_changes": accept_changes}
    code = (sys.path, callables.pack(crawl._callables))
    # A new interpreter, because the caller may have threads or a running event loop, and neither survives a fork.
    # The config goes over a pipe, so that its secrets reach neither the disk nor the process list.
    command = [sys.executable, "-P", "-c", "import pdtbf.api; pdtbf.api._run_from_stdin()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as child:
        assert child.stdin is not None
        with contextlib.suppress(BrokenPipeError), child.stdin:
            pickle.dump((crawl._config, crawl._folder, intent, procs, code), child.stdin)
        try:
            last_lines = _relay(child, crawl, quiet)
        except BaseException:
            child.send_signal(signal.SIGINT)
            _relay(child, crawl, quiet)
            raise
    if child.returncode:
        raise (UsageError if child.returncode == UsageError.exit_status else PdtbfError)(last_lines)
    for gap in crawl.gaps():
        warnings.warn(crawl._reworded(gap["message"]), stacklevel=2)
    return crawl


def _load_source(config: Path | dict[str, Any], folder: Path) -> "Source":
    from pdtbf.config import config_from_dict, load_config

    if isinstance(config, Path):
        return load_config(config)
    # Named after its tasks, so that the same dict resumes and another does not collide with it.
    digest = hashlib.sha256(ascii(config.get("tasks")).encode()).hexdigest()
    return config_from_dict(config, folder, f"python-{digest[:8]}")


def _relay(child: "subprocess.Popen[bytes]", crawl: Crawl, quiet: bool) -> str:
    """Through sys.stderr, which is what a notebook shows. Returns the last lines."""
    assert child.stderr is not None
    lines: deque[str] = deque(maxlen=_ERROR_LINES)
    for raw in child.stderr:
        lines.append(crawl._reworded(raw.decode(errors="replace")))
        if not quiet:
            write(lines[-1])
    return "".join(lines).strip()


def _run_from_stdin() -> None:
    """The process that `run` starts."""
    from pdtbf.process.children import die_with_parent, prepare_interpreter

    die_with_parent()
    prepare_interpreter()
    # It is read by `_relay`, and not by a terminal.
    assert isinstance(sys.stderr, io.TextIOWrapper)
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    from pdtbf.launch import launch_crawl
    from pdtbf.state.opening import Intent

    config, folder, intent, procs, (paths, packed) = pickle.load(sys.stdin.buffer)
    # Last, so that the caller's files are found, but shadow nothing that pdtbf imports.
    sys.path += [path for path in paths if path not in sys.path]
    try:
        callables.unpack(packed)
        sys.exit(launch_crawl(_load_source(config, folder), Intent(**intent), procs))
    except PdtbfError as error:
        say(str(error))
        sys.exit(error.exit_status)
