"""The figures."""

from dvw_assets.pipeline.stage import EVERY_SETTING, Inputs, Product, Stage


def figures(inputs: Inputs) -> Product:
    """The results, drawn. Each figure is saved as PNG and PDF."""
    from dvw_assets.report.contents import findings_of, for_readers
    from dvw_assets.report.figures import draw_figures

    findings = findings_of(inputs.study, for_readers(inputs.study, inputs.tables("bootstrap_intervals")))
    captions = {
        section.name: f"{section.question} {section.caption}" for _, section, _, chart in findings if chart
    }
    return Product(files=draw_figures(findings), metadata={"captions": captions})


FIGURES_STAGE = Stage(figures, reads=("bootstrap_intervals",), settings=EVERY_SETTING)
