"""Every section's figure, as PNG and PDF."""

from collections.abc import Iterable, Iterator

from dvw_assets.report.contents import Finding
from dvw_assets.report.drawing import drawn


def draw_figures(findings: Iterable[Finding]) -> Iterator[tuple[str, bytes]]:
    for finding in findings:
        if finding.chart:
            for kind, content in drawn(finding.chart).items():
                yield f"figures/{finding.section.name}.{kind}", content
