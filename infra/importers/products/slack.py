"""Reads a Slack workspace's export: the conversations in which the user took part."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, NamedTuple, TypeVar
from zipfile import ZipInfo

from pydantic import Field, ValidationError

from lorewell.infra.importers.formats.zip_files import Archive, path_of
from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.products.exported import Exported, misfit, turn
from lorewell.infra.importers.products.groups import Group, Member
from lorewell.infra.importers.products.slack_markup import links_in, plain_text
from lorewell.infra.importers.records import Entry, Record, Skip, Skipped

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\.json")
_USERS = r"(?:org_)?users\.json"
_PUBLIC, _PRIVATE, _DIRECT = r"channels\.json", r"groups\.json", r"(?:dms|mpims)\.json"
_SPOKEN = {None, "thread_broadcast", "reply_broadcast", "file_share", "me_message"}
_SLACKBOT = "USLACKBOT"

_Seconds = Annotated[float, Field(ge=0, lt=10**10)]
"""Slack's id of a message within its channel, which is also its time."""
_Listed = TypeVar("_Listed", bound=Exported)


class _Profile(Exported):
    real_name: str = ""
    display_name: str = ""
    name: str = ""
    email: str = ""


class _User(Exported):
    id: str
    name: str = ""
    real_name: str = ""
    is_bot: bool = False
    profile: _Profile = _Profile()

    @property
    def member(self) -> Member:
        profile = self.profile
        names = self.real_name, profile.real_name, profile.display_name, self.name, profile.name
        aliases = filter(None, (*names, profile.email, profile.email.partition("@")[0]))
        return Member(self.id, next(filter(None, names), self.id), tuple(aliases))


class _Channel(Exported):
    id: str
    name: str | None = None
    members: tuple[str, ...] = ()


class _Version(Exported):
    ts: _Seconds | None = None
    text: str | None = None


class _Message(Exported):
    ts: _Seconds
    subtype: str | None = None
    user: str | None = None
    user_profile: _Profile = _Profile()
    bot_id: str | None = None
    text: str = ""
    thread_ts: _Seconds | None = None
    files: tuple[object, ...] = ()
    attachments: tuple[object, ...] = ()
    # An export with an edit log names the changed message in one of these.
    message: _Version = _Version()
    original: _Version = _Version()
    original_ts: _Seconds | None = None
    deleted_ts: _Seconds | None = None


class _Posted(NamedTuple):
    place: str
    message: _Message


def is_slack(archive: Archive) -> bool:
    return bool(archive.named(_DAY.pattern) and archive.named(f"{_USERS}|{_PUBLIC}|{_DIRECT}"))


def read_slack(archive: Archive, hints: Hints) -> Iterator[Entry]:
    workspace = _Workspace(archive, hints)
    yield from workspace.group.caveats()
    for folder in workspace.folders:
        yield from workspace.read(folder)


class _Workspace:
    def __init__(self, archive: Archive, hints: Hints) -> None:
        self._archive = archive
        self.folders: dict[str, list[ZipInfo]] = {}
        for day in archive.named(_DAY.pattern):
            self.folders.setdefault(path_of(day).parent.name, []).append(day)
        public, self._direct = self._channels(_PUBLIC), self._channels(_DIRECT)
        private = self._channels(_PRIVATE) | self._direct
        self._known = public | private
        # In an export that has private conversations, a folder that no list names may be one.
        self._public = public.keys() - private.keys() if private else set(self.folders)
        listed = list(self._listed(_USERS, _User))
        self._bots = {_SLACKBOT, *(user.id for user in listed if user.is_bot)}
        # Guests from other workspaces are not listed, and are known only by their messages.
        users = {user.id: user.member for user in (*self._writers(), *listed)}
        self._names = {each.id: each.name for each in users.values()}
        people = [each for each in users.values() if each.id not in self._bots]
        is_alone = bool(listed) and len(people) == 1
        self.group = Group(archive.name, people, hints, people[0] if is_alone else None)

    def read(self, folder: str) -> Iterator[Entry]:
        found = list(self._messages(folder))
        posts = _as_last_edited([each for each in found if isinstance(each, _Posted)])
        channel = self._known.get(folder) or _Channel(id=folder)
        wanted = self._sessions_of_user(folder, channel, [post.message for post in posts])
        if wanted:  # A dead letter, too, would put other people's words among the user's data.
            yield from (each for each in found if isinstance(each, Record))
        for place, message in posts:
            if reason := self._why_skipped(message):
                yield Skipped(reason)
            elif _session(channel, message) not in wanted:
                yield Skipped(Skip.WITHOUT_THE_USER)
            else:
                yield self._turn(place, folder, channel, message)

    def _sessions_of_user(
        self, folder: str, channel: _Channel, messages: Sequence[_Message]
    ) -> set[str]:
        if not (user := self.group.user):
            return {_session(channel, each) for each in messages if folder in self._public}
        if folder in self._direct:
            is_theirs = user.id in channel.members or any(it.user == user.id for it in messages)
            return {_session(channel, each) for each in messages if is_theirs}
        # People are also mentioned in private channels that they cannot read.
        may_read = folder in self._public or user.id in channel.members
        mention = re.compile(rf"<@{re.escape(user.id)}[|>]")
        return {
            _session(channel, each)
            for each in messages
            if each.subtype in _SPOKEN
            and (each.user == user.id or (may_read and mention.search(each.text)))
        }

    def _why_skipped(self, message: _Message) -> Skip | None:
        if message.subtype == "tombstone":
            return Skip.DELETED
        if message.bot_id or message.subtype == "bot_message" or message.user in self._bots:
            return Skip.BOT
        return None if message.user and message.subtype in _SPOKEN else Skip.NOTICE

    def _turn(self, place: str, folder: str, channel: _Channel, message: _Message) -> Entry:
        if not (text := plain_text(message.text, self._names)):
            if message.files or message.attachments:
                return Skipped(Skip.MEDIA)
            return Skipped(Skip.QUOTED if message.text.strip() else Skip.EMPTY)
        speaker = self.group.speaker(str(message.user))
        return turn(
            "slack",
            place,
            # The id holds no name, since people change theirs between exports.
            (message.user, message.ts, bool(speaker)),
            text,
            written=message.text,
            speaker=speaker,
            overheard=bool(speaker) or None,
            session_id=_session(channel, message),
            occurred_at=f"{message.ts:.6f}",
            channel=folder,
            links=links_in(message.text) or None,
        )

    def _messages(self, folder: str) -> Iterator[_Posted | Record]:
        for day in self.folders[folder]:
            for number, value in enumerate(self._archive.items(day), 1):
                place = f"{folder}/{path_of(day).name}, item {number}"
                try:
                    yield _Posted(place, _Message.model_validate(value))
                except ValidationError as error:
                    yield misfit(place, value, "a message as Slack exports it", error)

    def _writers(self) -> Iterator[_User]:
        profiles: dict[str, _Profile] = {}
        for folder in self.folders:
            for found in self._messages(folder):
                if isinstance(found, Record) or not (it := found.message).user or it.bot_id:
                    continue
                if it.user not in profiles or it.user_profile.real_name:
                    profiles[it.user] = it.user_profile
        return (_User(id=name, profile=profile) for name, profile in profiles.items())

    def _channels(self, pattern: str) -> dict[str, _Channel]:
        """By their folders, which for direct messages are named after the id."""
        return {each.name or each.id: each for each in self._listed(pattern, _Channel)}

    def _listed(self, pattern: str, model: type[_Listed]) -> Iterator[_Listed]:
        for file in self._archive.named(pattern):
            for value in self._archive.items(file):
                with suppress(ValidationError):
                    yield model.model_validate(value)


def _as_last_edited(posts: Sequence[_Posted]) -> list[_Posted]:
    """In the order of time. An edit log's entries stay too, to be counted as notices."""
    ordered = sorted(posts, key=lambda post: post.message.ts)
    positions = {post.message.ts: at for at, post in enumerate(ordered)}
    for _, entry in ordered:
        target = entry.deleted_ts or entry.original_ts or entry.original.ts or entry.message.ts
        changes = {
            "message_changed": {"text": entry.message.text or entry.text},
            "message_deleted": {"subtype": "tombstone"},
        }
        if target in positions and (change := changes.get(entry.subtype or "")):
            place, message = ordered[positions[target]]
            ordered[positions[target]] = _Posted(place, message.model_copy(update=change))
    return ordered


def _session(channel: _Channel, message: _Message) -> str:
    """A thread, or else a day in the channel."""
    if message.thread_ts:
        return f"slack-{channel.id}-{message.thread_ts:.6f}"
    return f"slack-{channel.id}-{datetime.fromtimestamp(message.ts, UTC):%Y-%m-%d}"
