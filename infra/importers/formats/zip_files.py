"""Reads the files in a zip archive, within limits, and without unpacking it to disk."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from lorewell.infra.importers.formats.json_arrays import array_items
from lorewell.infra.importers.records import Line, lines_of
from lorewell.schemas.errors import InvalidInputError

MAX_UNPACKED_BYTES = 4_000_000_000
MAX_SWELLING = 200
ANY_SWELLING_UP_TO_BYTES = 50_000_000

_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800


@contextmanager
def open_archive(path: Path) -> Iterator["Archive"]:
    try:
        with ZipFile(path) as file:
            yield Archive(path.name, file, _Allowance(path))
    except (BadZipFile, EOFError, NotImplementedError, UnicodeDecodeError, zlib.error):
        raise InvalidInputError(
            f"{path.name} is not a zip archive, or is damaged or cut short. Download it again."
        ) from None


def path_of(member: ZipInfo) -> PureWindowsPath:
    """Slack writes unmarked UTF-8, macOS splits accents off, and Windows may use backslashes."""
    name = member.filename
    if not member.flag_bits & _NAMED_IN_UTF8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PureWindowsPath(unicodedata.normalize("NFC", name))


class _Allowance:
    """How much may be unpacked from one file, and from the archives inside it."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        self._swollen = max(MAX_SWELLING * path.stat().st_size, ANY_SWELLING_UP_TO_BYTES)
        self._admitted: set[ZipInfo] = set()
        self._all = self._text = 0

    def admit(self, member: ZipInfo) -> None:
        if member in self._admitted:
            return
        # zipfile inflates no more than a member's stated size, so a header gains nothing by lying.
        # With other methods it would unpack a whole block first, which can be gigabytes.
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InvalidInputError(
                f"{self._name} has a password or an unusual compression. Unpack it, and name the"
                " conversations in it or zip them again."
            )
        self._admitted.add(member)
        self._all += member.file_size
        # An inner archive is mostly pictures and recordings, which are passed over.
        self._text += 0 if path_of(member).suffix.lower() == ".zip" else member.file_size
        if self._all > self._swollen or self._text > MAX_UNPACKED_BYTES:
            limit = min(self._swollen, MAX_UNPACKED_BYTES)
            raise InvalidInputError(
                f"{self._name} unpacks to more than {limit // 10**6:,} MB, the limit for an archive"
                " of its size. If you trust it, unpack it, and name the conversations in it."
            )


class Archive:
    def __init__(self, name: str, file: ZipFile, allowance: _Allowance) -> None:
        self.name, self._file, self._allowance = name, file, allowance

    def named(self, pattern: str) -> list[ZipInfo]:
        """The files with such a name, in any folder and letter case, sorted by path."""
        members = (
            member
            for member in sorted(self._file.infolist(), key=lambda member: member.filename)
            if re.fullmatch(pattern, path_of(member).name, re.IGNORECASE)
        )
        # macOS adds a twin of each file, for its attributes.
        return [member for member in members if not path_of(member).name.startswith("._")]

    def admit(self, members: list[ZipInfo]) -> None:
        """Refuses the archive now, if reading these would break a limit later."""
        for member in members:
            self._allowance.admit(member)

    def items(self, member: ZipInfo, key: str | None = None) -> Iterator[object]:
        """The items of a JSON array: the file's own, or the one under `key`."""
        self.admit([member])
        with self._file.open(member) as file:
            yield from array_items(file, f"{path_of(member).name} in {self.name}", key)

    def lines(self, member: ZipInfo) -> Iterator[Line]:
        self.admit([member])
        yield from lines_of(self._file.open(member), path_of(member).name)

    @contextmanager
    def inner(self, member: ZipInfo) -> Iterator[Self]:
        self.admit([member])
        with self._file.open(member) as file, ZipFile(file) as inner:
            yield type(self)(self.name, inner, self._allowance)
