"""The outcomes as one picture: a row for each case, with a mark for each contestant."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.speed.contest import Outcome

_STYLES = {
    "jaxda": ("o", "#0072b2"),
    "PyTorch": ("s", "#d55e00"),
    "torch.compile": ("D", "#e69f00"),
    "ott-jax": ("X", "#56b4e9"),
    "skada": ("^", "#009e73"),
    "adapt": ("v", "#cc79a7"),
}


def draw(outcomes: list[Outcome], title: str, path: Path) -> None:
    figure = Figure(figsize=(11, 2 + 0.28 * len(outcomes)), layout="constrained")
    axes = figure.subplots()
    for row, outcome in enumerate(outcomes):
        if outcome.floor:
            axes.plot(outcome.floor.seconds, row, "k|", markersize=12, label="floor")
        for result in reversed(outcome.results):  # jaxda's mark goes on top
            if result.seconds is not None:
                marker, colour = _STYLES.get(result.peer, ("P", "grey"))
                fill = "none" if result.other_work else colour
                axes.plot(result.seconds, row, marker, color=colour, mfc=fill, label=result.peer)
    axes.set_yticks(range(len(outcomes)), [x.case.title.replace("`", "") for x in outcomes])
    axes.set(xscale="log", ylim=(len(outcomes) - 0.5, -0.5), title=title)
    axes.set_xlabel("Seconds. A hollow mark is a peer that does other work.")
    axes.grid(alpha=0.3)
    marks = {line.get_label(): line for line in axes.lines}
    figure.legend(marks.values(), map(str, marks), loc="outside upper center", ncols=len(marks))
    figure.savefig(path, dpi=110)
