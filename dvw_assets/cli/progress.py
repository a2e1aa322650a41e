"""Generation's progress on a terminal."""

from collections.abc import Callable

from rich.progress import BarColumn, Progress, TextColumn

from dvw_assets.cli.options import console
from dvw_assets.pipeline.meter import Meter

_LOG_EVERY_SECONDS = 30


class ProgressBar(Meter):
    """A bar per model; where output goes to a log, a line now and then."""

    def __init__(self, on_stored: Callable[[], None]) -> None:
        super().__init__(_LOG_EVERY_SECONDS)
        self.stored_any = False
        self._on_stored = on_stored
        self._bars = Progress(
            TextColumn("{task.fields[model]}", markup=False),
            BarColumn(20),
            TextColumn("{task.description}", markup=False),
            console=console,
            refresh_per_second=2,
        )

    def say(self, message: str) -> None:
        console.print(message)

    def begin(self, model: str, problems: int, chains: int) -> None:
        super().begin(model, problems, chains)
        if console.is_terminal:
            self._bars.add_task("loading", total=chains, model=model)
            self._bars.start()

    def stored(self) -> None:
        super().stored()
        self.stored_any = True
        self._on_stored()

    def end(self) -> None:
        super().end()
        if self._bars.task_ids and not self._bars.tasks[-1].completed:  # a trial, or a failure
            self._bars.update(self._bars.task_ids[-1], visible=False)

    def show(self) -> None:
        if self._bars.task_ids:
            self._bars.update(self._bars.task_ids[-1], completed=self.chains_done, description=self.words())
        else:
            super().show()

    def close(self) -> None:
        if self._bars.task_ids:
            self._bars.stop()
