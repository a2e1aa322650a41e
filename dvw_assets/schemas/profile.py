"""What `dvw profile` stores: how fast each model's engine decodes."""

import pandera.polars as pa
import polars as pl

from dvw_assets.schemas.columns import ARM_COLUMNS, column, table

PROFILE_FILE_NAME = "profile.parquet"  # in the study's folder

_POSITIVE = pa.Check.gt(0)

# Per model, every measured width is there at every measured context, except for pairs that do not fit
# the engine's cache. Between two widths or two contexts, a step's time is close to linear.
PROFILE = table(
    "profile",
    "One model decoding some chains side by side, all of one length",
    {
        "model": ARM_COLUMNS["model"],
        "width": column(pl.Int32, "Chains decoded at once; always includes 1", _POSITIVE),
        "context_tokens": column(pl.Int32, "Length of each chain, its prompt included", _POSITIVE),
        "step_seconds": column(pl.Float64, "Time in which every chain gains one token", _POSITIVE),
        "prefill_tokens_per_second": column(
            pl.Float64, "Speed of reading an uncached prompt of this context's length", _POSITIVE
        ),
        "cache_bytes_per_token": column(
            pl.Int64,
            "Keys and values of one token of one chain, if the model's config is at hand",
            _POSITIVE,
            nullable=True,
        ),
        "max_width": column(pl.Int32, "Chains that the engine decodes at once; more must wait", _POSITIVE),
        "engine": column(pl.String, "What was measured, for people: engine, weights and device"),
    },
    ["model", "width", "context_tokens"],
)
