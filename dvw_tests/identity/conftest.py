from dvw_tests.pipeline.conftest import fill, in_process, lab

__all__ = ["fill", "in_process", "lab"]
