"""From simulated feedback, through the flywheel, to a model that `lorewell train` has trained.

It needs the train extra. docs/benchmarks.md describes the simulation and gives the figures.
"""

import argparse
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import lorewell.training.lora  # noqa: F401  Turns TRL's telemetry off.
from lorewell import Lorewell
from lorewell.schemas.recall.evaluation import LabelledQuestion

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MEMORIES = 2
"""Memories in each recall. Few, because on a CPU the time grows with the prompt's length."""
SIGNALS = {"like": 0.4, "correction": 0.3, "regenerate": 0.3}

Row = dict[str, Any]


class Asked(NamedTuple):
    question: LabelledQuestion
    recall_id: str
    evidence: list[str]
    """The ids of the recalled items that hold the answer."""
    wrong_answer: str | None


def ask(well: Lorewell, own: list[LabelledQuestion], chance: random.Random) -> Iterator[Asked]:
    """One user's questions whose evidence is recalled, so that a model could tell the answer."""
    for question in chance.sample(own, len(own)):
        found = well.recall(question.question, user_id=question.user_id, k=MEMORIES)
        evidence = [item.id for item in found.items if question.evidence & {*item.sources}]
        # Another answer of the same kind, so that style alone does not give the wrong one away.
        alike = (each.answer for each in own if each.category == question.category)
        others = [answer for answer in alike if answer != question.answer]
        if evidence and others:
            yield Asked(question, found.id, evidence, chance.choice(others))


def turns(asked: Asked, signal: str, name: str) -> Iterator[Row]:
    reply = {"role": "assistant", "recall_id": asked.recall_id}
    yield {"content": asked.question.question}
    if signal != "like":
        yield reply | {"event_id": f"{name}:wrong", "content": asked.wrong_answer}
        words = {"content": asked.question.answer} if signal == "correction" else {}
        yield {"kind": "feedback", "target": f"{name}:wrong", "signal": signal, **words}
    if signal != "correction":
        yield reply | {"event_id": name, "content": asked.question.answer}
        yield {"kind": "feedback", "target": name, "signal": "like", "memory_ids": asked.evidence}


def simulate(well: Lorewell, questions: list[LabelledQuestion], each: int) -> Iterator[Row]:
    """Each question is a session of its own."""
    chance, start = random.Random(0), datetime.now(UTC) - timedelta(hours=1)
    for user_id, own in groupby(questions, lambda question: question.user_id):
        for number, asked in enumerate(islice(ask(well, list(own), chance), each)):
            (signal,) = chance.choices([*SIGNALS], [*SIGNALS.values()])
            for step, turn in enumerate(turns(asked, signal, name := f"asked-{number}")):
                at = start + timedelta(seconds=10 * number + step)
                yield turn | {"user_id": user_id, "session_id": name, "occurred_at": at}


def make_dataset(home: Path, data: Path, each: int) -> Path:
    lines = (data / "questions.jsonl").read_bytes().splitlines()
    questions = [it for it in map(LabelledQuestion.model_validate_json, lines) if it.answer]
    with Lorewell(home) as well:
        well.ingest_file(data / "events.jsonl")
        # All recalls come first, so that none finds an earlier simulated answer.
        report = well.ingest(list(simulate(well, questions, each)))
        well.flywheel()
        dataset = well.datasets()[-1]
    print(f"Simulated {report.accepted:,} events; {report.rejected} were rejected.")
    print(f"Users: {dataset.users}. Rows: {dataset.rows}.")
    return Path(dataset.folder)


def load_with_trl(path: Path, model: str, scratch: Path) -> list[Row]:
    """The file's rows, loaded as TRL's manual does it, once a trainer has batched them all."""
    import datasets
    import transformers
    import trl

    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    reader = {".jsonl": "json", ".parquet": "parquet"}[path.suffix]
    rows = datasets.load_dataset(reader, data_files=str(path), split="train", cache_dir=scratch)
    if path.parent.name != "triplets":  # Those are for an encoder, which TRL does not train.
        stage = "DPO" if path.parent.name == "preference" else "SFT"
        config = getattr(trl, f"{stage}Config")(
            str(scratch), per_device_train_batch_size=1, use_cpu=True, bf16=False, report_to="none"
        )
        trainer = getattr(trl, f"{stage}Trainer")(model, args=config, train_dataset=rows)
        if sum(1 for _ in trainer.get_train_dataloader()) != len(rows):
            raise SystemExit(f"TRL dropped rows of {path}.")
    return list(rows)


def check_files(folder: Path, scratch: Path) -> None:
    for path in sorted(folder.glob("trl/*/*")):
        written = list(map(json.loads, path.with_suffix(".jsonl").read_bytes().splitlines()))
        if load_with_trl(path, MODEL, scratch) != written:
            raise SystemExit(f"{path} did not load as it was written.")
        print(f"Loaded unchanged: {path.relative_to(folder)}, {len(written):,} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo, as events.jsonl and questions.jsonl")
    parser.add_argument("--questions", type=int, default=30, help="for each user")
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        folder = make_dataset(scratch / "store", args.data, args.questions)
        check_files(folder, scratch / "cache")
        sys.stdout.flush()
        command = ["train", folder, "--model", MODEL, "--output", scratch / "adapter"]
        subprocess.run([sys.executable, "-m", "lorewell.cli", *command], check=True)


if __name__ == "__main__":
    main()
