"""The figures."""

from dvw_assets.pipeline.stage import EVERY_SETTING, Inputs, Product, Stage


def figures(inputs: Inputs) -> Product:
    """The results, drawn. Each figure is saved as PNG and PDF."""
    from dvw_assets.report.contents import SECTIONS
    from dvw_assets.report.figures import draw_figures

    drawn = draw_figures(inputs.study, inputs.tables("bootstrap_intervals"))
    captions = {each.name: each.caption for each in SECTIONS if f"{each.name}.png" in drawn}
    files = ((f"figures/{name}", content) for name, content in drawn.items())
    return Product(files=files, metadata={"captions": captions})


FIGURES_STAGE = Stage(figures, reads=("bootstrap_intervals",), settings=EVERY_SETTING)
