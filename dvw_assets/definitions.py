"""The door for `dagster dev`."""

import dagster as dg

from dvw_assets.assets.wiring import build_defs
from dvw_assets.store.layout import usual_data_folder


@dg.definitions
def defs() -> dg.Definitions:
    return build_defs(usual_data_folder())
