"""The client. `lorewell.http.operations` says which of its methods an owner serves."""

from collections.abc import Callable
from typing import Self

from lorewell.context import Compressor
from lorewell.context.methods import Counter, WorkingMemory
from lorewell.schemas.ports import Encoder
from lorewell.service.access import Access
from lorewell.service.base import FilePath
from lorewell.service.edits import Edits
from lorewell.service.flywheel import Flywheel
from lorewell.service.lifecycle import Lifecycle
from lorewell.service.pipeline import Pipeline
from lorewell.service.queries import Queries
from lorewell.settings import read_settings
from lorewell.tasks.services import Runner, directly
from lorewell.wiring import build_compressor, open_services

__all__ = ["FilePath", "Lorewell"]


class Lorewell(Pipeline, Queries, Edits, Flywheel, Lifecycle, Access, WorkingMemory):
    """Memories in a folder, which this object owns until it is closed, or at an owner's address.

    With neither, it is `LOREWELL_URL` if that is set, and otherwise `LOREWELL_HOME`. Threads may
    share it. `settings` are the `LOREWELL_*` variables in lower case, without the prefix.
    `runner` wraps each step of the pipeline, as the flows do to make a task of it.
    """

    def __new__(cls, home: FilePath | None = None, **options: object) -> "Lorewell":
        is_address = isinstance(home, str) and home.lower().startswith(("http://", "https://"))
        if is_address or (home is None and read_settings(url=options.get("url")).url):
            from lorewell.http.backend.client import Remote

            return super().__new__(Remote)
        return super().__new__(cls)

    def __init__(
        self,
        home: FilePath | None = None,
        *,
        encoder: str | Encoder | None = None,
        token_counter: Callable[[str], int] | None = None,
        runner: Runner = directly,
        **settings: object,
    ) -> None:
        name, own = (encoder, None) if isinstance(encoder, str) else (None, encoder)
        self._settings = read_settings(home=home, encoder=name, **settings)
        self._run = runner
        self._token_counter = token_counter
        self._services = open_services(self._settings, encoder=own, token_counter=token_counter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._services.close()

    def _compressor(self, count_tokens: Counter | None, rewrite: bool) -> Compressor:
        counter = count_tokens or self._token_counter
        return build_compressor(self._settings, counter, rewrite=rewrite)
