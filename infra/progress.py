"""A progress bar on the terminal, for long files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from lorewell.infra.files import count_rows
from lorewell.schemas.rows import Row


def with_progress(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    """Draws on standard error, and not at all where that is no terminal."""
    console = Console(stderr=True)
    if console.is_terminal:
        rows = track(rows, escape(path.name), count_rows(path), console=console, transient=True)
    yield from rows
