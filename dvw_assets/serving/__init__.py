"""OpenAI's chat protocol over a solver. See docs/serving.md."""
