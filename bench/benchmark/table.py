"""Tables with a row per program and a row of geometric means, as plain text or Markdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

# A program is missing from a column where its measurement failed.
Figures = Mapping[str, float]


@dataclass(frozen=True)
class Column:
    heading: str
    figures: Figures
    decimals: int
    # For a ratio that is best read as a difference in percent.
    as_change: bool = False
    averaged: bool = True

    def format(self, figure: float) -> str:
        return f"{figure - 1:+.{self.decimals}%}" if self.as_change else f"{figure:,.{self.decimals}f}"


@dataclass(frozen=True)
class Table:
    title: str
    # The first holds rvjit's own figures.
    columns: Sequence[Column]
    subject: str = "program"

    def render(self, labels: Mapping[str, str], markdown: bool) -> str:
        """`labels` maps each program's name to the label of its row."""
        rows = [[self.subject, *(column.heading for column in self.columns)]]
        for name, label in labels.items():
            rows.append([label, *(cell(column, [name]) for column in self.columns)])
        measured = [name for name in labels if name in self.columns[0].figures]
        if len(measured) > 1:
            label = "geometric mean" if len(measured) == len(labels) else f"geometric mean of {len(measured)}"
            rows.append([label, *(cell(column, measured) if column.averaged else "" for column in self.columns)])
        return f"### {self.title}\n\n{pipes(rows)}\n" if markdown else f"{self.title}\n{align(rows)}\n"


def cell(column: Column, names: Sequence[str]) -> str:
    if any(name not in column.figures for name in names):
        return "-"
    figures = [column.figures[name] for name in names]
    return column.format(geometric_mean(figures) if all(figures) else 0)


def ratios(above: Figures, below: Figures) -> Figures:
    return {name: figure / below[name] for name, figure in above.items() if below.get(name)}


def align(rows: Sequence[Sequence[str]]) -> str:
    """Pads the first cell of each row to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def pipes(rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])
