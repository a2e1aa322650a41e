"""Reports of made-up studies, written without the pipeline."""

from dvw_assets.advice import advice_tables
from dvw_assets.analysis import analyse
from dvw_assets.pipeline.stages.bootstrap_intervals import RESULTS_STAGE
from dvw_assets.report.answer import answer_of
from dvw_assets.report.contents import for_readers
from dvw_assets.report.page import render_report
from dvw_assets.report.problems import problem_data, write_chains
from dvw_tests.analysis.simulated import scope_of


class MadeUpReport:
    def __init__(self, study, problems, graded, *, advise=True, until_decided=False, **more_tables):
        self.study, self.problems, self.graded = study, problems, graded
        self.scope = scope_of(study, graded, problems, until_decided)
        advice = advice_tables(study, self.scope.compared(graded)) if advise else {}
        self.tables = analyse(self.scope) | advice | more_tables
        self.shown = for_readers(study, self.tables)
        self.answer = answer_of(study, self.shown)

    def write(self, folder, chains=(), provenance='{"engine": "simulated"}'):
        names = write_chains(self.study, folder / "chains", chains)
        on_demand = problem_data(
            self.study, self.tables, self.problems, self.graded, self.scope.scores, names
        )
        partitions = [{**each._asdict(), "provenance": [provenance]} for each in self.study.partitions]
        for name, content in render_report(
            self.study, self.tables, RESULTS_STAGE.tables, ["splits"], partitions, on_demand
        ):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        return folder
