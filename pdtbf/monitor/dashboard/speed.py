"""A run's speed from its start, in a bounded number of points."""

MAX_POINTS = 300


class SpeedHistory:
    def __init__(self, now: float, done: int) -> None:
        self._started_at = now
        self._step_s = 1.0
        self._samples = [(now, done)]

    def note(self, now: float, done: int) -> None:
        if now - self._samples[-1][0] < self._step_s:
            return
        self._samples.append((now, done))
        if len(self._samples) > MAX_POINTS:
            # The samples are running totals, so dropping every other one averages the speeds between.
            self._samples = self._samples[::2]
            self._step_s *= 2

    def points(self) -> list[tuple[float, float]]:
        """Seconds since the start, and pages a second in the step that ended then."""
        return [
            (round(at - self._started_at, 1), round(max(0, done - done_before) / (at - before), 2))
            for (before, done_before), (at, done) in zip(self._samples, self._samples[1:], strict=False)
        ]
