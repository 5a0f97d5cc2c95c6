"""The figures of a run, as a Markdown table and as a plot."""

from pathlib import Path

from matplotlib.figure import Figure

from .contests import ANNBATCH, CONTESTS, FLOOR, REFERENCE, SLICES, TORCH, Figures

MB = 1e6
COLOURS = {REFERENCE: "#0072b2", ANNBATCH: "#e69f00", TORCH: "#d55e00", SLICES: "#cc79a7", FLOOR: "#999999"}


def table(figures: list[dict[str, Figures]], judged: bool) -> str:
    """Targets are shown only where `judged`, since they are set for the full sizes."""
    lines = [
        "| workload | sampler | peak MB | CPU s | times the reference's memory | times its time |",
        "| --- | --- | ---: | ---: | --- | --- |",
    ]
    for contest, row in zip(CONTESTS, figures, strict=True):
        own = row[REFERENCE]
        lines.append(f"| {contest.title} | reference | {own.peak_bytes / MB:,.2f} | {own.seconds:.3f} | | |")
        for name in contest.entrants[1:]:
            other, has_target = row[name], judged and name == contest.library
            memory = _ratio(other.peak_bytes / own.peak_bytes, has_target * contest.times_less_memory)
            time = _ratio(other.seconds / own.seconds, has_target * contest.times_faster)
            lines.append(
                f"| | {name} | {other.peak_bytes / MB:,.2f} | {other.seconds:.3f} | {memory} | {time} |"
            )
    return "\n".join([*lines, "", *sorted({row[REFERENCE].versions for row in figures})])


def _ratio(measured: float, target: float) -> str:
    verdict = f" (target {target:g}{'' if measured >= target else ', MISSED'})" if target else ""
    return f"{measured:,.2f}{verdict}"


def draw(figures: list[dict[str, Figures]], file: Path) -> None:
    figure = Figure(figsize=(10, 6.4), layout="constrained")
    memory, time = figure.subplots(1, 2, sharey=True)
    marks = {}
    for at, row in enumerate(figures):
        for offset, (name, each) in enumerate(row.items()):
            y = at + 0.26 * (offset - (len(row) - 1) / 2)
            # Dots, since on a logarithmic axis the length of a bar means nothing.
            for axes, value in ((memory, each.peak_bytes / MB), (time, each.seconds)):
                (marks[name],) = axes.plot(value, y, "o", color=COLOURS[name], markersize=8)
                text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
                axes.annotate(text, (value, y), (8, 0), textcoords="offset points", va="center", fontsize=9)
    for axes, label in ((memory, "Peak memory, MB"), (time, "CPU seconds to build and make one pass")):
        axes.set(xscale="log", xlabel=label, xmargin=0.12)
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.grid(axis="x", color="#dddddd")
        axes.spines[["top", "right"]].set_visible(False)
        for at in range(0, len(figures), 2):
            axes.axhspan(at - 0.5, at + 0.5, color="#f3f3f3", zorder=0)
    titles = [
        f"{contest.title}\n{row[REFERENCE].rows:,} rows{', added RSS' * contest.resident}"
        for contest, row in zip(CONTESTS, figures, strict=True)
    ]
    memory.set_yticks(range(len(titles)), titles)
    memory.set_ylim(len(titles) - 0.5, -0.5)
    figure.legend(
        [marks[name] for name in COLOURS], COLOURS, loc="outside upper center", ncols=5, frameon=False
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=110)
