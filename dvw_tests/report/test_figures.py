"""The figures for paper."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import polars as pl
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.text import Text

from dvw_assets.report import charts
from dvw_assets.report.contents import findings_of
from dvw_assets.report.drawing import drawn
from dvw_tests.analysis.simulated import SHAPES, make_study, simulate
from dvw_tests.report.made_up import MadeUpReport

LONG_NAMES = ["DeepSeek-R1-Distill-Qwen-7B", "SmolLM2-360M-Instruct", "Qwen3-1.7B", "a-very-long-name-" * 5]


def chart_of(**columns):
    points = pl.DataFrame({"x": [500, 1000], "y": 0.5, "name": "a", "panel": "", **columns})
    where = {"x": pl.col("x"), "series": pl.col("name"), "panel": pl.col("panel")}
    return charts.lines(points, **where, y="y", intervals=None, x_label="x", y_label="y")


@pytest.fixture
def labels(monkeypatch):
    """The text of the last PNG, as it is drawn."""
    found, draw = [], Text.draw

    def noting(text, renderer):
        draw(text, renderer)
        if isinstance(renderer, RendererAgg) and text.get_visible() and text.get_text():
            box = text.get_window_extent(renderer).extents.tolist()
            found.append((text.get_text(), box, (renderer.width, renderer.height), text.axes))

    monkeypatch.setattr(Text, "draw", noting)
    return found


def test_a_pdf_embeds_truetype_and_has_every_glyph_of_chinese_japanese_and_korean():
    with warnings.catch_warnings(), ThreadPoolExecutor(1) as other_thread:
        warnings.simplefilter("error")  # Matplotlib warns of each glyph that it lacks
        files = other_thread.submit(
            drawn, chart_of(name=["通义千问 思考", "かんがえる 模型 생각 臺灣"])
        ).result()
    assert files["png"][1:4] == b"PNG"
    assert files["pdf"].count(b"/FontFile2") == 2 and b"/Type3" not in files["pdf"]


def test_panels_share_their_scales(labels):
    drawn(chart_of(x=[500, 64_000], y=[0.1, 0.9], panel=["cheap", "dear"]))
    panels = {axes for text, _, _, axes in labels if text in ("cheap", "dear")}
    assert len(panels) == 2
    assert len({(panel.get_xlim(), panel.get_ylim()) for panel in panels}) == 1


@pytest.mark.parametrize("ends", [(0, 0), (12, 12), (7, 9), (3381, 7223), (500, 2_000_000)])
def test_a_token_axis_of_any_span_has_distinct_labels_within_it(ends):
    chart = chart_of(x=list(ends))
    places, names = zip(*chart.ticks, strict=True)
    assert len(set(names)) == len(names)
    assert chart.x_range[0] < min(places) <= max(places) < chart.x_range[1]


def eight_arms():
    modes = {"think": {}, "told": {"instruction": "{cap}"}}
    study = make_study(LONG_NAMES, modes, levels=2, caps=[500 * 2**power for power in range(7)], samples=64)
    return study, *simulate(study, per_level=2)


@pytest.mark.parametrize(
    "build",
    [pytest.param(eight_arms, marks=pytest.mark.slow), SHAPES["answers only"]],
    ids=["eight arms", "answers only"],
)
def test_no_label_is_shortened_overlaps_another_or_leaves_the_figure(build, labels):
    report = MadeUpReport(*build(), advise=False)
    for _, section, _, chart in findings_of(report.study, report.shown):
        labels.clear()
        drawn(chart)
        whole = {"".join(text.split()) for text, *_ in labels}
        assert {"".join(name.split()) for name in [*chart.series, *chart.panels] if name} <= whole
        for text, (left, bottom, right, top), (width, height), _ in labels:
            assert left >= 0 and bottom >= 0 and right <= width and top <= height, (section.name, text)
        for (first, a, *_), (second, b, *_) in combinations(labels, 2):
            apart = a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
            assert apart, (section.name, first, second)
