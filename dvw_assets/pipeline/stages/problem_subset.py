"""The study's problems."""

from dvw_assets.pipeline.stage import Inputs, Product, Stage
from dvw_assets.study import Study


def problem_subset(inputs: Inputs) -> Product:
    """The questions that the study asks. One row per problem, with its level and its right answer."""
    study: Study = inputs.study
    return Product({"problem_subset": inputs.problems()}, metadata={"levels": study.levels})


PROBLEMS_STAGE = Stage(
    problem_subset,
    settings=("problems",),
    schemas=("dvw_assets.schemas.problems:PROBLEM_SUBSET",),
    fingerprint=lambda inputs: inputs.problems().write_json(),
)
