"""The CPU time and memory of running processes, from Linux's /proc."""

from contextlib import suppress
from pathlib import Path

from bench.errors import BenchError


def require_proc() -> None:
    if not Path("/proc/self/smaps_rollup").exists():
        raise BenchError("this benchmark reads each process's CPU time and memory from /proc; run it on Linux")


def children(parent: int) -> list[int]:
    """Oldest first, so a supervisor's master comes before its workers."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        # Any process may exit between the listing and the read.
        with suppress(OSError, IndexError):
            pid = int(entry.name)
            if int((fields := _stat(pid))[1]) == parent:
                found.append((int(fields[19]), pid))
    return [pid for _, pid in sorted(found)]


def cpu_s(pid: int) -> float:
    """User and system time."""
    fields = _stat(pid)
    # /proc counts in hundredths of a second, whatever the kernel's own tick.
    return (int(fields[11]) + int(fields[12])) / 100


def family_cpu_s(parent: int) -> float:
    """With that of its children, whether they still run or have ended."""
    total = sum(map(int, _stat(parent)[11:15])) / 100
    for child in children(parent):
        with suppress(OSError):
            total += cpu_s(child)
    return total


def memory(pid: int, file: str = "status") -> dict[str, int]:
    """The byte counts in `status` or `smaps_rollup`, by name. Empty once the process has exited."""
    with suppress(OSError):
        lines = map(str.split, Path(f"/proc/{pid}/{file}").read_text().splitlines())
        return {words[0].rstrip(":"): int(words[1]) * 1024 for words in lines if words[-1] == "kB"}
    return {}


def _stat(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
