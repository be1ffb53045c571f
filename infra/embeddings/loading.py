"""Loads an encoder by name: from the model hub, from a folder or behind an endpoint."""

import json
import os
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lorewell.infra.embeddings.onnx_encoder import OnnxEncoder
from lorewell.schemas.errors import EncoderError
from lorewell.schemas.ports import Encoder


@dataclass(frozen=True, slots=True)
class _HubModel:
    repo: str
    revision: str
    weights: str


_HUB_MODELS = {
    "default": _HubModel(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        "onnx/model_quantized.onnx",
    ),
    # Named for the processors it was quantised for, but made of operators that run on any.
    "multilingual": _HubModel(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "onnx/model_quint8_avx2.onnx",
    ),
}
_ENDPOINT = "endpoint:"
_WEIGHTS = ("model.onnx", "onnx/model.onnx", "*.onnx", "onnx/*.onnx")
_loading = threading.Lock()


def load_encoder(
    name: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    dimensions: int | None = None,
) -> Encoder:
    """`name` is "default", "multilingual", a folder or "endpoint:<model>".

    The other arguments apply only to an endpoint.
    """
    if name.startswith(_ENDPOINT):
        from lorewell.infra.embeddings.endpoint_encoder import EndpointEncoder

        model = name.removeprefix(_ENDPOINT).strip()
        if not (model and base_url):
            raise EncoderError(
                "An endpoint needs a model and a URL: set LOREWELL_ENCODER=endpoint:<model> and"
                " LOREWELL_ENCODER_URL."
            )
        return EndpointEncoder(model, base_url=base_url, api_key=api_key, dimensions=dimensions)
    if dimensions:
        raise EncoderError(
            "Only an endpoint can change its width: unset LOREWELL_ENCODER_DIMENSIONS."
        )
    with _loading:
        if name in _HUB_MODELS:
            return _from_hub(_HUB_MODELS[name])
        if name and (folder := Path(name).expanduser()).is_dir():
            return _from_folder(folder.resolve())
    raise EncoderError(
        f"There is no encoder or folder {name!r}. Set LOREWELL_ENCODER to"
        f" {', '.join(_HUB_MODELS)}, endpoint:<model>, or a folder with an ONNX model."
    )


def load_extractors_encoder(configured: str) -> OnnxEncoder:
    """The default model, whatever recall uses. A folder that holds a copy spares the download."""
    is_folder = configured not in _HUB_MODELS and not configured.startswith(_ENDPOINT)
    for name in [configured] * is_folder + ["default"]:
        encoder = load_encoder(name)
        if isinstance(encoder, OnnxEncoder) and encoder.serves_extractor:
            return encoder
    raise EncoderError("The default encoder's files are damaged. Delete them from the hub's cache.")


@cache
def _from_hub(model: _HubModel) -> Encoder:
    return _open(_hub_file(model, model.weights), _hub_file(model, "tokenizer.json"))


def _hub_file(model: _HubModel, name: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import httpx2
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    cached = try_to_load_from_cache(model.repo, name, revision=model.revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        with disable_progress_bars():
            return Path(hf_hub_download(model.repo, name, revision=model.revision))
    except (OSError, RuntimeError, ValueError, httpx2.HTTPError) as error:
        raise EncoderError(
            f"Cannot download {name} of {model.repo} ({type(error).__name__}). The first use needs"
            f" huggingface.co. Without it, copy {model.weights} and tokenizer.json into a folder"
            " and set LOREWELL_ENCODER to that folder, or for the extractor alone,"
            " LOREWELL_EXTRACTOR_ENCODER."
        ) from error


def _from_folder(folder: Path) -> Encoder:
    choices = next((found for each in _WEIGHTS if (found := sorted(folder.glob(each)))), [])
    tokenizer = folder / "tokenizer.json"
    if len(choices) > 1:
        raise EncoderError(f"{folder} holds several ONNX files. Name the one to use model.onnx.")
    if not (choices and tokenizer.is_file()):
        raise EncoderError(f"{folder} must hold tokenizer.json, and model.onnx or onnx/model.onnx.")
    (weights,) = choices
    return _open_cached(weights, tokenizer, _pools_first_token(folder), weights.stat().st_mtime_ns)


def _pools_first_token(folder: Path) -> bool:
    """Whether the Sentence Transformers config asks for CLS pooling. The default is the mean."""
    path = folder / "1_Pooling" / "config.json"
    try:
        config = dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (OSError, TypeError, ValueError) as error:
        raise EncoderError(f"{path} cannot be read as JSON. Copy it again.") from error
    flags = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
    mode = config.get("pooling_mode") or "+".join(flags) or "mean"
    if mode in ("cls", "pooling_mode_cls_token"):
        return True
    if mode in ("mean", "pooling_mode_mean_tokens"):
        return False
    raise EncoderError(
        f"{path} asks for {mode}. Use mean or CLS pooling, or serve the model at an endpoint."
    )


@cache
def _open_cached(weights: Path, tokenizer: Path, first_token: bool, _changed_at: int) -> Encoder:
    return _open(weights, tokenizer, first_token=first_token)


def _open(weights: Path, tokenizer: Path, *, first_token: bool = False) -> Encoder:
    try:
        encoder = OnnxEncoder(weights, tokenizer, first_token=first_token)
        encoder.encode(["A model that loads may still not be a text encoder."])
    except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no other base.
        raise EncoderError(
            f"{weights} and {tokenizer} do not work as a sentence encoder"
            f" ({type(error).__name__}). If a copy broke off, delete them and fetch them again."
        ) from error
    return encoder
