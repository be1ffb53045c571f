"""Progress bars, drawn on standard error if that is a terminal."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from lorewell.infra.importers import count_rows
from lorewell.schemas.events.rows import Row

Item = TypeVar("Item")


def tracked(items: Iterable[Item], label: str, count: Callable[[], int | None]) -> Iterator[Item]:
    console = Console(stderr=True)
    if console.is_terminal:
        items = track(items, escape(label), count(), console=console, transient=True)
    yield from items


def with_progress(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    return tracked(rows, path.name, lambda: count_rows(path))
