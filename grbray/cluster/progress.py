"""What users see while a stage runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_LOG_SECONDS = 30


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function that sets how much is done. A log file gets a line now and then."""
    columns = (
        progress.TextColumn("{task.description:<12}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, refresh_per_second=2) as bar:
        bar.add_task(description, total=total)
        task = bar.tasks[0]
        printed_at = 0.0

        def update(done: float) -> None:
            nonlocal printed_at
            bar.update(task.id, completed=done)
            if not console.is_terminal and done < total and (task.elapsed or 0) > printed_at + _LOG_SECONDS:
                printed_at = task.elapsed or 0
                console.print(bar.get_renderable())

        yield update
