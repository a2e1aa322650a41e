"""The usual names of the columns in a table of chains. The most specific name comes first."""

from dvw_assets.sources import problem_columns as usual
from dvw_assets.sources.columns import keys_of
from dvw_assets.sources.imports.source import SETTING_NAMES


def _and_plurals(*names: str) -> tuple[str, ...]:
    return tuple(spelling for name in names for spelling in (name, f"{name}s"))


VAGUE_TEXT_NAMES = (*_and_plurals("text", "code", "content"), "messages", "conversation")
WEAK_GOLD_NAMES = ("label", "correct", "solution", "answers")
# One value for each chain, so that a row with several chains has lists of them.
PER_CHAIN_NAMES = {
    "text": (
        *_and_plurals("generation", "completion", "response", "output", "generated_text", "model_output"),
        *_and_plurals("model_response", "generated_solution", "rollout"),
        *("reply", "replies", "samples", "chains", *VAGUE_TEXT_NAMES),
    ),
    "thinking": ("reasoning_content", "reasoning", "thinking", "thoughts"),
    "answer": (
        *_and_plurals("predicted_answer", "extracted_answer", "model_answer", "prediction", "pred"),
        "predicted",
    ),
    "correct": (
        *("symbolic_correct", "is_correct", "correct", "correctness", "exact_match", "acc", "accuracy"),
        *("is_right", "passed", "verdict", "score", "scores", "reward", "rewards", "label"),
    ),
    "score": (
        *_and_plurals("agg_score", "pred_score", "rm_score", "prm_score", "orm_score", "reward_score"),
        *_and_plurals("reward_model_score", "verifier_score", "reward", "score"),
    ),
    "tokens": (
        *("num_generated_tokens", "completion_tokens", "output_tokens", "generated_tokens", "length_tokens"),
        *("full_tokens", "num_tokens", "n_tokens", "token_count", "token_counts", "tokens", "token_ids"),
    ),
    "finish_reason": (*_and_plurals("finish_reason", "stop_reason"), "finished", "stopped"),
}
ARM_NAMES = {
    "model": ("model", "model_name", "model_id"),
    "mode": ("mode",),
    "cap": ("cap", "max_tokens", "max_new_tokens", "max_completion_tokens"),
    # In a table, `reasoning_tokens` counts what was spent.
    **{name: (name,) for name in SETTING_NAMES if name != "reasoning_tokens"},
    "temperature": ("temperature", "temp"),
}
SAMPLE_NAMES = ("sample", "sample_id", "sample_idx", "sample_index", "chain", "chain_id", "seed")
CHAIN_GOLD_NAMES = (
    *(*usual.GOLD_NAMES, "target", "reference", "expected", "true_answer", "answer_key"),
    *(*usual.RARER_GOLD_NAMES, "truth", "gold_label", "true_label"),
)
CHAIN_ROLES = (
    *("id", "question", "context", "choices", "gold", "aliases", "level", "subject"),
    *(*PER_CHAIN_NAMES, "sample", *ARM_NAMES),
)
KNOWN_CHAIN_KEYS = keys_of(
    *(usual.PROBLEM_NAMES, *PER_CHAIN_NAMES.values(), *ARM_NAMES.values()),
    *(SAMPLE_NAMES, CHAIN_GOLD_NAMES, ["answer", "final_answer"]),
)
