"""Trains a LoRA adapter on a data set, by SFT and then DPO, and measures each stage."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from lorewell.infra.datasets.versions import note_model
from lorewell.infra.store.disk import reporting
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.schemas.training.fine_tuning import (
    Flaw,
    HeldOutMeasures,
    Lesson,
    Recipe,
    RowCount,
    Split,
    Stage,
    TrainingReport,
)
from lorewell.training.files import files_of, read_lessons, reserved
from lorewell.training.held_out import Scores, measure

if TYPE_CHECKING:
    from lorewell.training.lora.chat_format import ChatFormat
    from lorewell.training.lora.model import LoraModel

Lessons = Mapping[tuple[Stage, Split], list[Lesson]]

_EXTRA = ("torch", "transformers", "datasets", "peft", "trl")
_REASONS: dict[Flaw, str] = {
    "overlong": "over {limit:,} tokens (see --max-length)",
    "control_tokens": "with the model's control tokens in their text",
    "template": "that the chat template refuses or whose tools it drops (see --chat-template)",
}
_CONSEQUENCES = {
    ("sft", "train"): "SFT is skipped",
    ("dpo", "train"): "DPO is skipped",
    ("sft", "test"): "Loss is not measured",
    ("dpo", "test"): "The accuracies are not measured",
}
_UNTRACED = (
    "The folder is no data set inside a store, so no erasure's receipt will name this model."
)


def train(folder: Path, output: Path, recipe: Recipe) -> TrainingReport:
    began = time.monotonic()
    folder, output = folder.resolve(), output.resolve()
    if output.is_relative_to(folder):
        raise InvalidInputError("--output must be outside the data set, which erasure may remove.")
    wanted: tuple[Stage, ...] = (recipe.only,) if recipe.only else get_args(Stage)
    found = _read(folder, wanted)
    with reserved(output):
        libraries = _libraries()
        from lorewell.training.lora.model import LoraModel

        model = LoraModel(recipe, output)
        lessons, counts = _usable(found, model.format)
        left_out = list(_left_out(counts, model.format.max_length))
        stages = [stage for stage in wanted if lessons[stage, "train"]]
        if not stages:
            raise InvalidInputError("\n".join(["The model can take no training row.", *left_out]))
        traced = _note_model(folder, f"{recipe.base_model} with the adapter at {output}")
        # An erasure before the note could not name this model, so its rows must not be trained on.
        if _read(folder, wanted) != found:
            raise LorewellError(f"{folder} changed while the model loaded. Run the command again.")
        measures = tuple(_train_stages(model, stages, lessons))
        model.save()
        report = TrainingReport(
            dataset=folder,
            adapter=output,
            recipe=recipe,
            device=model.device_name,
            libraries=libraries,
            rows=counts,
            measures=measures,
            traced=traced,
            notes=(*left_out, *_gaps(counts), *([] if traced else [_UNTRACED])),
            seconds=time.monotonic() - began,
        )
        _save(report)
    return report


def _read(folder: Path, wanted: tuple[Stage, ...]) -> Lessons:
    """Reads the training rows, and both stages' test rows: one stage can undo the other's gain."""
    parts: list[tuple[Stage, Split]] = [(stage, "train") for stage in wanted]
    parts += [("sft", "test"), ("dpo", "test")]
    found = {part: read_lessons(folder, *part) for part in parts}
    if not any(found[stage, "train"] for stage in wanted):
        files = " or ".join(str(file) for stage in wanted for file in files_of(stage, "train"))
        raise InvalidInputError(f"Nothing to train on: {folder} has no rows in {files}.")
    return found


def _libraries() -> dict[str, str]:
    try:
        return {name: version(name) for name in _EXTRA}
    except PackageNotFoundError as error:
        raise LorewellError(
            f"Training needs the train extra, and {error.name} is missing. Install Lorewell again"
            " as lorewell[train]; in a clone: pip install -c constraints.txt -e '.[train]'"
        ) from None


def _note_model(folder: Path, name: str) -> bool:
    with reporting(folder.parent):
        return note_model(folder, name)


def _usable(found: Lessons, chat: "ChatFormat") -> tuple[Lessons, tuple[RowCount, ...]]:
    """Drops the rows that the model cannot take. Truncating would lose a reply or its memories."""
    usable, counts = {}, []
    for (stage, split), rows in found.items():
        flaws = [chat.flaw(row) for row in rows]
        kept = usable[stage, split] = [r for r, flaw in zip(rows, flaws, strict=True) if not flaw]
        left_out = Counter(filter(None, flaws))
        counts.append(RowCount(stage=stage, split=split, used=len(kept), left_out=left_out))
    return usable, tuple(counts)


def _left_out(counts: tuple[RowCount, ...], limit: int) -> Iterator[str]:
    for count in counts:
        stage, rows = count.stage.upper(), count.used + sum(count.left_out.values())
        for flaw, number in count.left_out.items():
            reason = _REASONS[flaw].format(limit=limit)
            yield f"Left out {number:,} of {rows:,} {stage} {count.split} rows {reason}."


def _gaps(counts: tuple[RowCount, ...]) -> Iterator[str]:
    for stage, split in ((each.stage, each.split) for each in counts if not each.used):
        files = " or ".join(map(str, files_of(stage, split)))
        yield f"{_CONSEQUENCES[stage, split]}: no usable rows in {files}."


def _train_stages(
    model: "LoraModel", stages: list[Stage], lessons: Lessons
) -> Iterator[HeldOutMeasures]:
    def score() -> Scores:
        return Scores(*(model.likelihoods(lessons[each, "test"]) for each in ("sft", "dpo")))

    scores = score()
    yield measure(scores)
    for stage in stages:
        model.learn(stage, lessons[stage, "train"])
        earlier, scores = scores, score()
        yield measure(scores, stage, earlier)


def _save(report: TrainingReport) -> None:
    path = report.adapter / "report.json"
    with reporting(path):
        path.write_text(report.model_dump_json(indent=2) + "\n", encoding="utf-8")
