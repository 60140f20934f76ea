"""How often one visitor may do something. The counts are this process's own."""

import contextlib
import ipaddress
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterator

from starlette.requests import Request

from pdtbf.base.wording import counted
from pdtbf.catalog.refusals import TooMany

WINDOW_S = 3600
MAX_VISITORS = 100_000


def visitor_of(request: Request) -> str:
    """One subscriber has a whole /64 of IPv6 addresses."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


class HourlyLimit:
    def __init__(self, most: int) -> None:
        self._most = most
        self._times: OrderedDict[str, deque[float]] = OrderedDict()
        self._lock = threading.Lock()

    def spend(self, visitor: str, *, only_check: bool = False) -> float:
        """Returns the time under which it was counted."""
        now = time.monotonic()
        with self._lock:
            times = self._times.get(visitor, deque(maxlen=self._most))
            if len(times) == self._most and (wait_s := times[0] + WINDOW_S - now) > 0:
                raise TooMany(f"Too many tries. Wait {counted(int(wait_s // 60) + 1, 'minute')}.", wait_s)
            if not only_check:
                times.append(now)
                self._times[visitor] = times
                self._times.move_to_end(visitor)
                if len(self._times) > MAX_VISITORS:
                    self._times.popitem(last=False)
        return now

    @contextlib.contextmanager
    def spent_unless_refused(self, visitor: str) -> Iterator[None]:
        """It is spent first and given back, or many sent at once would all pass."""
        spent_at = self.spend(visitor)
        try:
            yield
        except Exception:
            with self._lock, contextlib.suppress(KeyError, ValueError):
                self._times[visitor].remove(spent_at)
            raise
