"""Reads the conversations in a ChatGPT export's zip, without unpacking it to disk."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from lorewell.infra.importers.formats.json_arrays import array_items
from lorewell.infra.importers.products.chatgpt import is_chatgpt
from lorewell.infra.importers.records import JsonItem
from lorewell.schemas.errors import InvalidInputError

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_SWELLING = 200
ANY_SWELLING_UP_TO_BYTES = 50_000_000

_CONVERSATIONS = re.compile(r"(?i)conversations(-[0-9]+)?\.json")
_ENCRYPTED = 0x1


def archive_items(path: Path) -> Iterator[JsonItem]:
    try:
        with ZipFile(path) as archive:
            for member in _members(path, archive):
                name = _base_name(member)
                with archive.open(member) as file:
                    for number, value in enumerate(array_items(file, f"{name} in {path.name}"), 1):
                        if number == 1 and not is_chatgpt(value):
                            raise _not_an_export(path)
                        yield JsonItem(f"{name}, item {number}", value, value)
    except (BadZipFile, EOFError, NotImplementedError, UnicodeDecodeError, zlib.error):
        raise InvalidInputError(
            f"{path.name} is not a zip archive, or is damaged or cut short. Download it again."
        ) from None


def _members(path: Path, archive: ZipFile) -> list[ZipInfo]:
    members = [each for each in archive.infolist() if _CONVERSATIONS.fullmatch(_base_name(each))]
    if not members:
        raise _not_an_export(path)
    # zipfile inflates no more than a member's stated size, so a header gains nothing by lying.
    # With other methods it would unpack a whole block first, which can be gigabytes.
    for member in members:
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InvalidInputError(
                f"{path.name} has a password or an unusual compression. Unpack it, and name the"
                " conversations.json in it."
            )
    swollen = max(MAX_SWELLING * path.stat().st_size, ANY_SWELLING_UP_TO_BYTES)
    if sum(member.file_size for member in members) > (limit := min(swollen, MAX_UNPACKED_BYTES)):
        raise InvalidInputError(
            f"{path.name} unpacks to more than {limit // 10**6:,} MB, the limit for an archive of"
            " its size. If you trust it, unpack it, and name the conversations.json in it."
        )
    return sorted(members, key=lambda member: member.filename)


def _base_name(member: ZipInfo) -> str:
    """Some Windows tools write backslashes."""
    return PureWindowsPath(member.filename).name


def _not_an_export(path: Path) -> InvalidInputError:
    return InvalidInputError(
        f"{path.name} holds no conversations.json of ChatGPT's, and no other archive is read."
        " Unpack it, and name the files in it."
    )
