"""Detects whose export a zip archive is, and picks its reader."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from lorewell.infra.importers.formats.zip_files import Archive, open_archive, path_of
from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.products.chatgpt import is_chatgpt
from lorewell.infra.importers.products.chatgpt_groups import read_group_chat
from lorewell.infra.importers.products.claude import is_claude, own_conversations
from lorewell.infra.importers.products.detection import entries
from lorewell.infra.importers.products.slack import is_slack, read_slack
from lorewell.infra.importers.products.whatsapp import is_whatsapp, read_whatsapp
from lorewell.infra.importers.records import Entry, JsonItem
from lorewell.schemas.errors import InvalidInputError

_CONVERSATIONS = r"conversations(-[0-9]+)?\.json"
_GROUP_CHATS = r"group_chats\.json"


def read_archive(path: Path, hints: Hints) -> Iterator[Entry]:
    with open_archive(path) as archive:
        if _is_assistants(archive):
            yield from entries(archive.name, _conversations(archive, hints), hints)
        elif is_slack(archive):
            yield from read_slack(archive, hints)
        else:
            yield from _whatsapp(archive, hints) or entries(
                archive.name, _nested(archive, hints), hints
            )


def _is_assistants(archive: Archive) -> bool:
    """Whether it has the files of ChatGPT's or Claude's export, which go by one name."""
    return bool(archive.named(f"{_CONVERSATIONS}|{_GROUP_CHATS}"))


def _conversations(archive: Archive, hints: Hints) -> Iterator[JsonItem | Entry]:
    items = _items(archive)
    if (first := next(items, None)) and is_claude(first.value):
        users = chain.from_iterable(map(archive.items, archive.named(r"users\.json")))
        yield from own_conversations(archive.name, chain([first], items), users, hints)
    elif first and not is_chatgpt(first.value):
        raise _not_an_export(archive)
    elif first:
        yield from chain([first], items)
    for file in archive.named(_GROUP_CHATS):
        for number, chat in enumerate(archive.items(file, "chats"), 1):
            hints.require_user(archive.name)
            yield from read_group_chat(archive.name, f"{path_of(file).name}, item {number}", chat)


def _items(archive: Archive) -> Iterator[JsonItem]:
    archive.admit(files := archive.named(_CONVERSATIONS))
    for file in files:
        for number, value in enumerate(archive.items(file), 1):
            if value != {}:  # ChatGPT leaves these among its conversations.
                yield JsonItem(f"{path_of(file).name}, item {number}", value, value)


def _whatsapp(archive: Archive, hints: Hints) -> Iterator[Entry] | None:
    """The chat's own file comes first, since people also send each other text files."""
    for file in archive.named(r"(_chat|.*whatsapp.*)\.txt") or archive.named(r".*\.txt"):
        if is_whatsapp(archive.lines(file)):
            name = path_of(file).name
            source = name if "whatsapp" in name.lower() else archive.name
            return read_whatsapp(source, archive.lines(file), hints)
    return None


def _nested(archive: Archive, hints: Hints) -> Iterator[JsonItem | Entry]:
    """OpenAI's privacy portal sends a zip of zips, of which others hold what was uploaded."""
    is_export = False
    for file in archive.named(r".*conversations.*\.zip") or archive.named(r".*\.zip"):
        with archive.inner(file) as inner:
            if _is_assistants(inner):
                is_export = True
                yield from _conversations(inner, hints)
    if not is_export:
        raise _not_an_export(archive)


def _not_an_export(archive: Archive) -> InvalidInputError:
    return InvalidInputError(
        f"{archive.name} holds no conversations.json of ChatGPT's or Claude's, no Slack workspace"
        " and no WhatsApp chat. Unpack it, and name the files in it."
    )
