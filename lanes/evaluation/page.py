"""The report as one HTML page, which loads nothing and runs no script."""

from dataclasses import dataclass
from math import ceil, floor, log10
from pathlib import Path

from lanes.evaluation import wording
from lanes.evaluation.scores import Report, prices
from lanes.render.html import environment, finished

LEFT, RIGHT, TOP, BOTTOM = 56, 600, 16, 280
"""The edges of the plot's area."""
LABEL_HEIGHT = 18
LABEL_WIDTH = 130


@dataclass
class Point:
    arm: str
    x: float
    y: float
    y_low: float
    y_high: float
    label_y: float


@dataclass(frozen=True)
class Plot:
    """Defects found against what a case costs."""

    unit: str
    points: list[Point]
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]


def page(report: Report) -> str:
    template = environment(Path(__file__).parent).get_template("evaluation.html")
    edges = {"left": LEFT, "right": RIGHT, "bottom": BOTTOM}
    return finished(template.render(report=report, wording=wording, plot=_plot(report), **edges))


def _plot(report: Report) -> Plot:
    unit, costs = prices(report.arms)
    highest = max(*costs.values(), 1)
    step = _round_step(highest / 4)
    steps = floor(highest / step) + 1

    def x(cost: float) -> float:
        return LEFT + (RIGHT - LEFT) * cost / (step * steps)

    points = []
    for name, score in report.arms.items():
        found = score.found
        points.append(Point(name, x(costs[name]), _y(found.rate), _y(found.low), _y(found.high), _y(found.rate)))
    _keep_labels_apart(points)
    x_ticks = {f"{step * number:,.10g}": x(step * number) for number in range(steps + 1)}
    y_ticks = {f"{percent}%": _y(percent / 100) for percent in range(0, 101, 25)}
    return Plot(unit, points, x_ticks, y_ticks)


def _y(rate: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * rate


def _round_step(rough: float) -> float:
    """Such as 2,000 for 1,700."""
    magnitude = 10.0 ** floor(log10(rough))
    return ceil(rough / magnitude) * magnitude


def _keep_labels_apart(points: list[Point]) -> None:
    from_the_top = sorted(points, key=lambda point: point.y)
    for position, point in enumerate(from_the_top):
        above = [other.label_y for other in from_the_top[:position] if abs(other.x - point.x) < LABEL_WIDTH]
        point.label_y = max([point.y, *(label_y + LABEL_HEIGHT for label_y in above)])
