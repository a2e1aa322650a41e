"""Run with a Python that has inspect-ai: writes logs of Inspect's mock model into a folder."""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ContentReasoning, ContentText, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import choice, match
from inspect_ai.solver import generate, multiple_choice


def model(*replies):
    outputs = [ModelOutput.from_content("mockllm", reply) for reply in replies]
    for tokens, output in enumerate(outputs, 10):
        output.usage = ModelUsage(input_tokens=5, output_tokens=tokens, total_tokens=tokens + 5)
    return get_model("mockllm/model", custom_outputs=outputs)


def thought(answer):
    return [ContentReasoning(reasoning="Let me add them up. " * 20), ContentText(text=f"ANSWER: {answer}")]


sums = [
    Sample("What is 20 + 22? " + "Take care. " * 20, target="42", metadata={"subject": "sums", "level": 2}),
    Sample("What is 3 * 5?", target=["15", "fifteen"], metadata={"subject": "products", "level": 1}),
]
colours = [Sample("Which is a colour?", choices=["dog", "red", "ten"], target="B", id="q1")]
for format_ in ("eval", "json"):
    options = {"log_format": format_, "max_samples": 1, "display": "none", "temperature": 0.6}
    eval(
        Task(sums, solver=generate(), scorer=match(numeric=True), epochs=3, name="sums"),
        model(*map(thought, [42, 15, 41, 15, 42, 8])),
        log_dir=f"{sys.argv[1]}/sums_{format_}",
        max_tokens=64,
        **options,
    )
    eval(
        Task(colours, solver=multiple_choice(), scorer=choice(), epochs=2, name="colours"),
        model("ANSWER: B", "ANSWER: C"),
        log_dir=f"{sys.argv[1]}/colours_{format_}",
        **options,
    )
