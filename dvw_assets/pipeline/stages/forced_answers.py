"""Each chain's answer at each cap."""

from dvw_assets.pipeline.stage import Inputs, Product, Stage


def forced_answers(inputs: Inputs) -> Product:
    """The answer that a chain gives within a token limit, its cap. One row per chain and cap.

    A chain that runs past the cap is cut there and made to answer at once: that answer is forced.
    """
    cuts = inputs.traces().cuts
    metadata = {"forced": cuts["forced"].sum(), "without_answer": cuts["answer"].null_count()}
    return Product({"forced_answers": cuts}, metadata=metadata)


ANSWERS_STAGE = Stage(
    forced_answers,
    reads=("raw_traces",),
    partitioned=True,
    schemas=("dvw_assets.schemas.answers:FORCED_ANSWERS",),
)
