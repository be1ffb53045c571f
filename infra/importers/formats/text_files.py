"""Records from a text file, of which a WhatsApp chat is the only known kind."""

from collections.abc import Iterator
from pathlib import Path

from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.products.whatsapp import read_whatsapp
from lorewell.infra.importers.records import Entry, read_lines


def read_text(path: Path, hints: Hints) -> Iterator[Entry]:
    return read_whatsapp(path.name, read_lines(path), hints)
