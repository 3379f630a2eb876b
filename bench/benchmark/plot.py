"""Draws compile time against code quality, as SVG."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log
from statistics import geometric_mean

from benchmark.table import Figures

WIDTH, HEIGHT = 760, 440
LEFT, RIGHT, TOP, BOTTOM = 70, 740, 50, 385
# These stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#007a59", "#8a4d8f")
TIME_TICKS = [digit * 10.0**power for power in range(-3, 4) for digit in (1, 3)]
QUALITY_TICKS = [0.1, 0.25, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 4, 6, 8, 10, 100]


@dataclass(frozen=True)
class Axis:
    """A logarithmic scale from its first tick, at `start`, to its last."""

    ticks: Sequence[float]
    start: float
    end: float

    def place(self, figure: float) -> float:
        share = log(figure / self.ticks[0]) / log(self.ticks[-1] / self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def covering(ticks: Sequence[float], series: Mapping[str, Figures]) -> Sequence[float]:
    figures = [figure for each in series.values() for figure in each.values()]
    low = max(tick for tick in ticks if tick < min(figures))
    # With room for a name above the highest.
    high = min(tick for tick in ticks if tick > 1.2 * max(figures))
    return [tick for tick in ticks if low <= tick <= high]


def text(x: float, y: float, content: str, anchor: str = "middle", style: str = 'fill="#444"') -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" {style}>{content}</text>'


def frame(x: Axis, y: Axis) -> Iterator[str]:
    yield f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>'
    for tick in x.ticks:
        yield f'<path d="M{x.place(tick)} {TOP}V{BOTTOM}" stroke="#e4e4e4"/>'
        yield text(x.place(tick), BOTTOM + 18, f"{tick:g}")
    for tick in y.ticks:
        yield f'<path d="M{LEFT} {y.place(tick)}H{RIGHT}" stroke="{"#999" if tick == 1 else "#e4e4e4"}"/>'
        yield text(LEFT - 8, y.place(tick) + 4, f"{tick:g}", "end")
    yield text(LEFT, 22, "Compile time and code quality: lower left is better", "start", 'font-weight="bold"')
    yield text(LEFT, 40, "Small dots are programs; large ones are geometric means.", "start")
    yield text((LEFT + RIGHT) / 2, HEIGHT - 14, "Compile time in memory, µs per IR instruction")
    label = "Executed instructions (emulated), llc -O2 = 1"
    yield text(-(TOP + BOTTOM) / 2, 22, label, style='fill="#444" transform="rotate(-90)"')


def draw(times: Mapping[str, Figures], qualities: Mapping[str, Figures]) -> str:
    """Both give each compiler's figure for each program."""
    x, y = Axis(covering(TIME_TICKS, times), LEFT, RIGHT), Axis(covering(QUALITY_TICKS, qualities), BOTTOM, TOP)
    dots, means = [], []
    for compiler, colour in zip(times, COLOURS, strict=True):
        points = [(times[compiler][name], figure) for name, figure in qualities[compiler].items()]
        for time, quality in points:
            dots.append(f'<circle cx="{x.place(time)}" cy="{y.place(quality)}" r="3.5" fill="{colour}" opacity=".45"/>')
        time, quality = map(geometric_mean, zip(*points, strict=True))
        means.append(f'<circle cx="{x.place(time)}" cy="{y.place(quality)}" r="8" fill="{colour}" stroke="white"/>')
        # The name goes above the compiler's highest dot, where it covers none.
        top = y.place(max(quality for _, quality in points))
        means.append(text(x.place(time), top - 13, compiler, style=f'fill="{colour}" font-weight="bold"'))
    size = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *frame(x, y), *dots, *means, "</svg>", ""])
