"""The table of results."""

from collections.abc import Mapping, Sequence
from statistics import median

from bench.measure import Cost


def table(costs: Mapping[str, Sequence[Cost]], pages: int) -> str:
    """A Markdown table of each contender's medians. Speeds are compared with the slowest of this run."""
    speeds = {name: [pages / cost.wall_s for cost in runs] for name, runs in costs.items()}
    slowest = min(map(median, speeds.values()))
    rows = [("Crawler", "Pages/s", "Range", "Times the slowest", "CPU µs a page", "Peak PSS, MB")]
    for name, runs in costs.items():
        peaks = [cost.peak_pss_bytes for cost in runs if cost.peak_pss_bytes is not None]
        rows.append(
            (
                name,
                f"{median(speeds[name]):,.0f}",
                f"{min(speeds[name]):,.0f}-{max(speeds[name]):,.0f}",
                f"{median(speeds[name]) / slowest:.1f}",
                f"{median(cost.cpu_s for cost in runs) / pages * 1e6:,.0f}",
                f"{median(peaks) / 1e6:,.0f}" if peaks else "not measured",
            )
        )
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in rows]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
