"""Peak memory and speed of reading generated ChatGPT exports of several sizes.

python benchmarks/large_export.py 10 100 1000
python benchmarks/large_export.py --ingest 10 100

Sizes are megabytes of JSON. Each export is read by a process of its own: with --ingest into a
store, and otherwise as far as the checked and masked event.
"""

import argparse
import json
import random
import resource
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path

WORDS = "rain train garden invoice python recipe sister meeting river budget paint ticket".split()  # noqa: SIM905
EXCHANGES = 5
WORDS_BY_ROLE = {"user": 20, "tool": 3000, "assistant": 150}


def conversation(number: int, chance: random.Random) -> dict[str, object]:
    """As in a real export, most of the bytes are what tools returned."""
    mapping: dict[str, object] = {}
    parent = None
    for at, (role, words) in enumerate([*WORDS_BY_ROLE.items()] * EXCHANGES):
        message = {
            "author": {"role": role},
            "create_time": 1_700_000_000 + 3600 * number + at,
            "content": {
                "content_type": "text",
                "parts": [" ".join(chance.choices(WORDS, k=words))],
            },
        }
        mapping[f"{number}-{at}"], parent = {"message": message, "parent": parent}, f"{number}-{at}"
    return {"conversation_id": f"c{number}", "mapping": mapping, "current_node": parent}


def write_export(path: Path, megabytes: int) -> None:
    chance, written, number = random.Random(0), 0, 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while written < megabytes * 10**6:
            text = ("," if number else "[") + json.dumps(conversation(number, chance))
            written, number = written + file.write(text.encode()), number + 1
        file.write(b"]")


def measure(path: Path, ingest: bool) -> str:
    from lorewell.core.ingest.validation import Validator
    from lorewell.infra.importers import read_rows
    from lorewell.schemas.events.event import LoggedEvent

    began = time.perf_counter()
    if ingest:
        from lorewell import Lorewell

        with Lorewell(path.with_suffix(".store")) as well:
            events = well.ingest_file(path, user_id="ana").accepted
    else:
        admitted = map(Validator(datetime.now(UTC)).admit, read_rows(path, user_id="ana"))
        events = sum(isinstance(each, LoggedEvent) for each in admitted)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 10**6 if sys.platform == "darwin" else peak * 1024 / 10**6
    return f"{events:,} | {time.perf_counter() - began:.0f} s | {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=int, nargs="+")
    parser.add_argument("--ingest", action="store_true")
    options = parser.parse_args()
    print("| JSON | Events | Time | Peak RSS |\n|---|---|---|---|")
    for megabytes in options.megabytes:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as fresh,
        ):
            write_export(path := Path(folder) / "export.zip", megabytes)
            print(f"| {megabytes:,} MB | {fresh.submit(measure, path, options.ingest).result()} |")


if __name__ == "__main__":
    main()
