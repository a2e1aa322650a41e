import os
import signal

import pytest

from dvw_tests import SHARED_DATA

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")
os.environ.setdefault(
    "OMP_NUM_THREADS", "1"
)  # tests run side by side, and spinning threads starve each other
for name in ("DAGSTER_HOME", "DVW_DATA"):  # tests must never touch the user's own
    os.environ.pop(name, None)
# A background job ignores Ctrl-C. Dagster would copy that to SIGTERM, and every child would inherit both.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the reference data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from dvw_tests.tiny_model import build_tiny_model

    return build_tiny_model(tmp_path_factory.mktemp("models") / "tiny")
