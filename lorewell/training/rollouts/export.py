"""Writes rollouts to a folder as TRL and OpenAI data sets, split into train and test by task."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic_core import to_json

from lorewell.infra.datasets.parquet import jsonl_to_parquet
from lorewell.infra.store.disk import make_private, reporting
from lorewell.schemas.base import digest
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.training.rollouts import Group, Move
from lorewell.tasks.lifecycle.transfer import export_file
from lorewell.training.rollouts import formats, training_rows
from lorewell.training.rollouts.formats import Row, Tools

_TEST_EVERY = 5


def claim(folder: Path) -> None:
    """Creates the folder, or checks that it is empty, before any rollout is paid for."""
    with reporting(folder):
        if any(folder.glob("*")):
            raise InvalidInputError(f"{folder} is not empty. Give a new folder.")
        make_private(folder)


def export(groups: Sequence[Group], tools: Tools, folder: Path) -> dict[str, int]:
    """Writes the files, and returns how many rows each data set has in each split."""
    # From the second on, so that even two tasks give both splits.
    test = groups[1::_TEST_EVERY]
    train = [group for at, group in enumerate(groups) if at % _TEST_EVERY != 1]
    counts: dict[str, int] = {}
    taught: set[str] = set()
    for split, own in (("train", train), ("test", test)):
        # Tasks share opening lines, so each prompt is written once, and never to both splits.
        by_move = {_prompt_digest(it): it for group in own for it in training_rows.examples(group)}
        by_pair = {
            _prompt_digest(it.chosen): it for group in own for it in training_rows.pairs(group)
        }
        moves = [move for prompt, move in by_move.items() if prompt not in taught]
        pairs = [pair for prompt, pair in by_pair.items() if prompt not in taught]
        taught |= {*by_move, *by_pair}
        for_trl = {
            "trajectories": [row for group in own for row in formats.trl_steps(group, tools)],
            "sft": [formats.trl_example(move, tools) for move in moves],
            "preference": [formats.trl_pair(pair, tools) for pair in pairs],
        }
        for_openai = {
            "sft": [formats.openai_example(move, tools) for move in moves],
            "preference": [formats.openai_pair(pair, tools) for pair in pairs],
        }
        for kind, rows in for_trl.items():
            counts[f"{kind}/{split}"] = len(rows)
            if rows:
                _write(path := folder / "trl" / kind / f"{split}.jsonl", rows)
                jsonl_to_parquet(path, {name: formats.TRL_COLUMNS[name] for name in rows[0]})
        for kind, rows in for_openai.items():
            if rows:
                _write(folder / "openai" / kind / f"{split}.jsonl", rows)
    return counts


def _prompt_digest(move: Move) -> str:
    """A digest of the prompt, less the system message, which differs only in token counts."""
    return digest(move.prompt[1:])


def _write(path: Path, rows: Iterable[Row]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    export_file((to_json(row, inf_nan_mode="null") + b"\n" for row in rows), path)
