"""What the server saw: the proof of work for a crawler that keeps no records."""

import time
from pathlib import Path
from urllib.parse import urljoin

from bench.errors import BenchError
from bench.job import Record

_FLUSH_MS = 100


def directives(log: Path) -> str:
    # Buffered, so that it costs the server next to nothing. It is on for every contender alike.
    return f'location / {{ access_log "{log}" combined buffer=256k flush={_FLUSH_MS}ms; }}'


def drain(log: Path) -> list[str]:
    """The lines since the last call."""
    time.sleep(3 * _FLUSH_MS / 1000)
    lines = log.read_text().splitlines()
    log.write_text("")
    return lines


def fetched(contender: str, lines: list[str], site_url: str) -> list[Record]:
    """One record, with `_url` alone, for each request but those for robots.txt."""
    records: list[Record] = []
    for line in lines:
        _, request, outcome, *_ = line.split('"')
        method, target, _ = request.split()
        status = outcome.split()[0]
        if (method, status) != ("GET", "200"):
            raise BenchError(f"{contender} sent {method} {target} and got {status}; set it to fetch pages alone")
        if target != "/robots.txt":
            records.append({"_url": urljoin(site_url, target)})
    return records
