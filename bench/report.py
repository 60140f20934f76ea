"""The results as Markdown."""

from collections.abc import Sequence
from statistics import median

from bench.results import Results, Section
from bench.targets import verdicts


def document(results: Results) -> str:
    entries = [item for section in results.values() for item in section.entries.items()]
    setups = dict.fromkeys(f"- {name}: {entry.setup}" for name, entry in entries)
    invocations = sorted({f"- {entry.invocation}" for _, entry in entries})
    blocks = [workload(name, section) for name, section in results.items()]
    return "\n\n".join([*blocks, "### Set-up", "\n".join(setups), "### Measured", "\n".join(invocations)]) + "\n"


def workload(name: str, section: Section) -> str:
    blocks = [f"### {name}: {section.description}"]
    entries = sorted(section.entries.items(), key=lambda item: -item[1].speed)
    if entries:
        rows = [
            (
                contender + (" †" if entry.is_cut else ""),
                f"{entry.speed:,.0f}",
                f"{min(entry.speeds):,.0f}-{max(entry.speeds):,.0f}",
                str(len(entry.runs)),
                f"{entry.wall_s:.2f}",
                f"{entry.cpu_us:,.0f}",
                "not measured" if entry.peak_mb is None else f"{entry.peak_mb:,.0f}",
            )
            for contender, entry in entries
        ]
        blocks.append(_table(("Crawler", "Pages/s", "Range", "Runs", "Seconds", "CPU µs a page", "Peak PSS, MB"), rows))
    if cut := [f"{contender} crawled {entry.pages:,} pages" for contender, entry in entries if entry.is_cut]:
        blocks.append(f"† Part of the site, with start-up time subtracted: {'; '.join(cut)}.")
    if len({entry.invocation for _, entry in entries}) > 1:
        blocks.append("These rows come from separate invocations, so they were not all measured in turns.")
    if section.parts:
        parts = [(part, f"{median(us):,.1f}", f"{min(us):,.1f}-{max(us):,.1f}") for part, us in section.parts.items()]
        blocks.append(_table(("Part", "CPU µs a page", "Range"), parts))
    if targets := list(verdicts(name, section)):
        blocks.append(_table(("Measure", "Target", "Measured", "Met"), targets))
    return "\n\n".join(blocks)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(head, *rows, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in (head, *rows)]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
