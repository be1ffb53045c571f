"""Reads a data set's training rows, and reserves the output folder for a run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lorewell.infra.store.disk import failure, reporting
from lorewell.schemas.errors import InvalidInputError, validating
from lorewell.schemas.training.fine_tuning import CompletionRow, Lesson, PreferenceRow, Split, Stage

_KINDS: dict[Stage, tuple[str, ...]] = {"sft": ("sft", "rag"), "dpo": ("preference",)}
_SHAPES: dict[Stage, type[Lesson]] = {"sft": CompletionRow, "dpo": PreferenceRow}


def files_of(stage: Stage, split: Split) -> list[Path]:
    return [Path("trl", kind, f"{split}.jsonl") for kind in _KINDS[stage]]


def read_lessons(folder: Path, stage: Stage, split: Split) -> list[Lesson]:
    """Reads rows into RAM. `datasets.load_dataset` would cache a copy that erasure misses."""
    paths = (folder / file for file in files_of(stage, split))
    return [lesson for path in paths for lesson in _read(path, _SHAPES[stage])]


def _read(path: Path, shape: type[Lesson]) -> Iterator[Lesson]:
    with reporting(path), suppress(FileNotFoundError), path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                with validating(f"{path}, line {number}: "):
                    yield shape.model_validate_json(line)


@contextmanager
def reserved(output: Path) -> Iterator[None]:
    """Holds a new or empty folder for one run, so that no adapter is ever written over."""
    lock = output / ".lock"
    with ExitStack() as cleanup:
        try:
            if not output.exists():
                output.mkdir(mode=0o700, parents=True, exist_ok=True)
                cleanup.callback(_remove_if_empty, output)
            if any(path != lock for path in output.iterdir()):
                raise InvalidInputError(f"{output} is not empty. Give a new folder as --output.")
            held = FileLock(lock, timeout=0).acquire()
        except Timeout:
            raise InvalidInputError(
                f"Another run is writing to {output}. Give a new folder as --output."
            ) from None
        except OSError as error:
            raise failure(output, error) from None
        cleanup.callback(lock.unlink, missing_ok=True)
        with held:
            yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
