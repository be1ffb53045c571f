"""Reads mem0's configuration as Lorewell's settings, and names what has no counterpart."""

import os
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lorewell.schemas.events.event import DEFAULT_TENANT

_DEFAULT_COLLECTION = "mem0"
_PACKAGE = str(Path(__file__).parent)


class UnusedConfigWarning(UserWarning):
    """Part of a configuration or a call has no effect in Lorewell."""


class Config(NamedTuple):
    home: Path | None
    tenant: str
    options: dict[str, Any]
    """For `Lorewell`."""


class _Provider(NamedTuple):
    """One that speaks OpenAI's protocol."""

    url: str
    url_variables: tuple[str, ...] = ()
    key_variable: str = ""
    path: str = ""


_PROVIDERS = {
    "openai": _Provider(
        "https://api.openai.com/v1", ("OPENAI_API_BASE", "OPENAI_BASE_URL"), "OPENAI_API_KEY"
    ),
    "ollama": _Provider("http://localhost:11434", ("OLLAMA_HOST",), path="/v1"),
    "vllm": _Provider("http://localhost:8000/v1", ("VLLM_BASE_URL",), "VLLM_API_KEY"),
    "lmstudio": _Provider("http://localhost:1234/v1"),
}


def read_config(config: Mapping[str, Any], *, is_placed: bool) -> Config:
    """`is_placed` says that the store is chosen already, along with its models."""
    unread = dict(_flattened(config))
    unread.pop("version", None)  # mem0 has one format of results, whatever this says.
    collection = unread.pop("vector_store.config.collection_name", _DEFAULT_COLLECTION)
    tenant = DEFAULT_TENANT if collection == _DEFAULT_COLLECTION else collection
    home, options = None, dict[str, Any]()
    if not is_placed:
        if path := unread.pop("vector_store.config.path", None):
            home = Path(path) / "lorewell"  # Beside the files that mem0 may have left there.
        if llm := _endpoint("llm", unread):
            options |= zip(("llm_url", "llm_model", "llm_api_key"), llm, strict=True)
        if embedder := _endpoint("embedder", unread):
            url, model, key = embedder
            options |= {"encoder": f"endpoint:{model}", "encoder_url": url, "encoder_api_key": key}
            options["encoder_dimensions"] = unread.pop("embedder.config.embedding_dims", None)
    warn_unused(sorted(unread))
    return Config(home, tenant, options)


def warn_unused(names: Sequence[str]) -> None:
    """Names only, since a value may be a password."""
    if names:
        message = f"Lorewell does not use {', '.join(names)}. See docs/mem0.md."
        warnings.warn(message, UnusedConfigWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    frames = reversed(traceback.extract_stack()[:-1])
    return next(at for at, it in enumerate(frames, 1) if not it.filename.startswith(_PACKAGE))


def _endpoint(part: str, unread: dict[str, Any]) -> tuple[str, str, str | None] | None:
    """The address, the model and the key. It takes the keys that it reads out of `unread`."""
    name, own = unread.get(f"{part}.provider", "openai"), f"{part}.config."
    if not ((provider := _PROVIDERS.get(name)) and f"{own}model" in unread):
        return None
    unread.pop(f"{part}.provider", None)
    from_variables = next(filter(None, map(os.environ.get, provider.url_variables)), None)
    url = unread.pop(f"{own}{name}_base_url", None) or from_variables or provider.url
    url = f"{'' if '://' in url else 'http://'}{url.rstrip('/')}{provider.path}"
    key = unread.pop(f"{own}api_key", None) or os.environ.get(provider.key_variable)
    return url, unread.pop(f"{own}model"), key


def _flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name}", value
