"""Records from a text file, of which a WhatsApp chat is the only known kind."""

from collections.abc import Iterator
from pathlib import Path

from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.products.whatsapp import is_whatsapp, read_whatsapp
from lorewell.infra.importers.records import Entry, read_lines
from lorewell.schemas.errors import InvalidInputError


def read_text(path: Path, hints: Hints) -> Iterator[Entry]:
    if not is_whatsapp(read_lines(path)) and any(line.text.strip() for line in read_lines(path)):
        raise InvalidInputError(
            f"{path.name} is not a WhatsApp chat, and no other text file is read. Save a table as"
            " .csv or .tsv, and JSON Lines as .jsonl."
        )
    return read_whatsapp(path.name, read_lines(path), hints)
