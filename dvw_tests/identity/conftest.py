from dvw_tests.pipeline.conftest import fill, in_process, lab
from dvw_tests.sync.conftest import git_config

__all__ = ["fill", "git_config", "in_process", "lab"]
