"""Charts for paper, in one style. Matplotlib's constrained layout places everything."""

import io
import re
import textwrap
import threading
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from dvw_assets.report.charts import Chart
from dvw_assets.report.words import TableRow
from dvw_assets.wording import one_line

_VENDOR = Path(__file__).parent / "vendor"
_INK = "#222222"
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C"]
_MARKERS = "osD^vP<>X"
_SHADES = LinearSegmentedColormap.from_list("shades", ["#B24A06", "#F7F7F7", "#0A63A8"])
_DASHES = ["-", "--", ":", "-."]
# Each supplies the characters that those before it lack.
_FONTS = {
    "Report Sans": _VENDOR / "inter-{}.ttf",
    "Report Symbols": Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"),
    "Report CJK": _VENDOR / "cjk.ttf",
}
_RING: dict[str, Any] = {"marker": "o", "ms": 9, "fillstyle": "none", "color": _INK, "mew": 0.7, "ls": ""}
_STYLE: dict[str, Any] = {
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "text.parse_math": False,
    "font.size": 8.5,
    "text.color": _INK,
    "figure.labelsize": 9,
    "figure.titlesize": 9,
    "figure.titleweight": 600,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.wspace": 0.04,
    "axes.titlesize": 9,
    "axes.titleweight": 600,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#777777",
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "xtick.bottom": False,
    "ytick.left": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "hatch.linewidth": 0.6,
    "savefig.dpi": 160,
}
# Sizes of a figure and its text, in inches and in characters.
_WIDTH, _LINE_HEIGHT = 7.5, 0.15
_CHARACTERS_ACROSS, _ROW_NAME_CHARACTERS = 88, 34
_MOST_MARKERS = 36
# Matplotlib's settings and fonts belong to the whole process.
_DRAWING = threading.Lock()
# With no date in it, a figure's bytes change only when its data do.
_METADATA: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}}


def drawn(chart: Chart) -> dict[str, bytes]:
    """The chart's PNG and PDF."""
    contents = {}
    with _DRAWING, matplotlib.style.context({**_STYLE, "font.family": _families(chart)}, after_reset=True):
        figure = _figure(chart)
        # Laid out once for both formats, which would otherwise each draw it twice.
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        for kind, metadata in _METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=kind, metadata=metadata)
            contents[kind] = content.getvalue()
    return contents


def _families(chart: Chart) -> list[str]:
    """Matplotlib looks up every family for every label, so plain names get only the first."""
    families = _registered_fonts()
    names = "".join([*chart.series, *chart.panels, *(name for _, name in chart.ticks)])
    return families[:1] if re.fullmatch("[ -~×−–]*", names) else families


@cache
def _registered_fonts() -> list[str]:
    """Under names of their own, so that no installed font takes their place."""
    for family, file in _FONTS.items():
        for weight in (400, 600):
            path = str(file.with_name(file.name.format(weight)))
            font_manager.fontManager.ttflist.append(
                font_manager.FontEntry(fname=path, name=family, weight=weight)
            )
    return list(_FONTS)


def _wrapped(text: str, characters: int) -> str:
    """Names are broken over lines, never shortened. A Chinese character is as wide as two letters."""
    line = one_line(text)
    return textwrap.fill(line, max(characters * len(line) // max(cell_len(line), 1), 1))


def _lines_in(texts: list[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=0)


def _figure(chart: Chart) -> Figure:
    is_grid = chart.kind == "grid"
    names = [_wrapped(name, _ROW_NAME_CHARACTERS if is_grid else 70) for name in chart.series]
    widest = max(cell_len(line) for name in names for line in name.split("\n"))
    columns = min(len(chart.panels), 2)
    rows = ceil(len(chart.panels) / columns)
    room = (_CHARACTERS_ACROSS - (widest if is_grid else 4)) // columns
    titles = [_wrapped(title, room - 6) for title in chart.panels]
    keys = [] if is_grid else _keys(chart)
    key_rows = ceil(len(keys) / max(_CHARACTERS_ACROSS // (widest + 7), 1))
    if is_grid:
        plot = len(names) * (0.12 + _LINE_HEIGHT * _lines_in(names))
    else:
        plot = 1.8 if rows > 1 else 2.8 if columns == 1 else 2.4
    text_lines = rows * (_lines_in(titles) + 3.5) + key_rows * (_lines_in(names) + 0.3) + 3
    figure = Figure(figsize=(_WIDTH, max(rows * plot + _LINE_HEIGHT * text_lines, 1.6)), layout="constrained")
    for index, (title, points) in enumerate(zip(titles, chart.panels.values(), strict=True)):
        panel = figure.add_subplot(rows, columns, index + 1)
        panel.set_title(title)
        {"lines": _draw_lines, "stacks": _draw_stacks, "grid": _draw_grid}[chart.kind](panel, chart, points)
        _label_x(panel, chart, room)
        if is_grid:
            panel.set_yticks(range(len(names)), names)
        panel.tick_params(labelleft=index % columns == 0)
    figure.supxlabel(chart.x_label)
    figure.supylabel(chart.y_label)
    if is_grid:
        figure.suptitle(chart.heading)
    else:
        labels = names + [chart.ring] * bool(chart.ring)
        across = ceil(len(keys) / key_rows)
        figure.legend(keys, labels, loc="outside upper center", ncols=across, columnspacing=1.4)
    return figure


def _style(style: int | tuple[str, str]) -> dict[str, Any]:
    """Colour and marker both differ, so that series stay apart in grey print."""
    if isinstance(style, tuple):
        return {"facecolor": style[0], "hatch": style[1], "edgecolor": "white", "linewidth": 0}
    return {
        "color": _COLOURS[style % len(_COLOURS)],
        "marker": _MARKERS[style % len(_MARKERS)],
        "linestyle": _DASHES[style // len(_COLOURS) % len(_DASHES)],
    }


def _keys(chart: Chart) -> list[Artist]:
    styles = [_style(style) for style in chart.series.values()]
    if chart.kind == "stacks":
        return [Patch(**style) for style in styles]
    return [Line2D([], [], **style) for style in styles + [_RING] * bool(chart.ring)]


def _label_x(panel: Axes, chart: Chart, room: int) -> None:
    """On one line, or on two, or else every so many."""
    names = [name for _, name in chart.ticks]
    if (max(map(cell_len, names)) + 1) * len(names) > room:
        names = [name.replace(" ", "\n", 1) for name in names]
    longest = max(cell_len(line) for name in names for line in name.split("\n"))
    step = ceil((longest + 0.5) * len(names) / room)
    panel.set_xticks([place for place, _ in chart.ticks][::step], names[::step])
    panel.set_xlim(chart.x_range)


def _columns(points: list[TableRow], *names: str) -> list[list[float]]:
    return [[point[name] for point in points] for name in names]


def _draw_lines(panel: Axes, chart: Chart, points: list[TableRow]) -> None:
    for name, index in chart.series.items():
        x, y, low, high = _columns(
            [each for each in points if each["series"] == name], "x", "y", "low", "high"
        )
        style: dict[str, Any] = _style(index) | ({} if chart.joined else {"linestyle": "none"})
        if chart.intervals == "band" and len(x) > 1:
            panel.fill_between(x, low, high, color=style["color"], alpha=0.1, linewidth=0)
        elif chart.intervals:
            bars = [[(at, bottom), (at, top)] for at, bottom, top in zip(x, low, high, strict=True)]
            panel.add_collection(LineCollection(bars, color=style["color"], alpha=0.6, lw=1), autolim=False)
        panel.plot(x, y, markevery=1 + len(x) // _MOST_MARKERS * 3, clip_on=False, in_layout=False, **style)
    panel.plot(
        *_columns([each for each in points if each["ringed"]], "x", "y"),
        clip_on=False,
        in_layout=False,
        **_RING,
    )
    bottom, top = chart.y_range
    if chart.baseline:
        panel.axhline(0, color=_INK, linewidth=0.8, zorder=1)
    marks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True).tick_values(bottom, top)
    panel.set(yticks=[mark for mark in marks if bottom <= mark <= top], ylim=chart.y_range)
    panel.grid(axis="y")


def _box(x: float, half_width: float, low: float, high: float) -> list[tuple[float, float]]:
    return [(x - half_width, low), (x + half_width, low), (x + half_width, high), (x - half_width, high)]


def _draw_stacks(panel: Axes, chart: Chart, points: list[TableRow]) -> None:
    for name, fill in chart.series.items():
        bars = [_box(each["x"], 0.4, each["low"], each["high"]) for each in points if each["series"] == name]
        panel.add_collection(PolyCollection(bars, **_style(fill)), autolim=False)
    panel.set(yticks=[0, 25, 50, 75, 100], ylim=chart.y_range)


def _draw_grid(panel: Axes, chart: Chart, points: list[TableRow]) -> None:
    least, most = chart.y_range
    rows = {name: row for row, name in enumerate(chart.series)}
    size = 8 if len(chart.ticks) * min(len(chart.panels), 2) <= 10 else 6
    boxes, colours = [], []
    for cell in points:
        row, share = rows[cell["series"]], (cell["y"] - max(least, 0)) / (most - max(least, 0))
        boxes.append(_box(cell["x"], 0.5, row - 0.5, row + 0.5))
        colours.append(_SHADES(0.5 + 0.3 * share))
        panel.text(cell["x"], row, cell["text"], ha="center", va="center", size=size, in_layout=False)
    panel.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white"), autolim=False)
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.spines[:].set_visible(False)
