"""The extractor's shipped weights, which `benchmarks/extractor/fit.py` writes."""

from functools import cache
from importlib.resources import files

import numpy as np

from lorewell.schemas.ports import Vectors

_FOLDER = files(__package__) / "data"


def labeller_network() -> bytes:
    return (_FOLDER / "labeller.onnx").read_bytes()


@cache
def update_weights() -> dict[str, Vectors]:
    with (_FOLDER / "updates.npz").open("rb") as file, np.load(file) as saved:
        return {name: saved[name].astype(np.float32) for name in saved}
