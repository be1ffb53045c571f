"""Tells which member of a group export is the user, and names the others."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lorewell.infra.importers.hints import NAME_THE_MEMBER, Hints
from lorewell.infra.importers.names import plain_name
from lorewell.infra.importers.records import Caveat
from lorewell.schemas.errors import UnknownMemberError

_MAX_LISTED = 20
# These user ids are nobody's name, though a stranger's address may be me@example.com.
_PLACEHOLDERS = {"me", "myself", "self", "user", "default", "test"}


class Member(NamedTuple):
    id: str
    name: str
    aliases: tuple[str, ...] = ()
    """Handles and addresses."""

    def __str__(self) -> str:
        return self.name if self.name == self.id else f"{self.name} ({self.id})"


class Group:
    """`exporter` is the member who made the export, where it shows that."""

    def __init__(
        self, source: str, members: Iterable[Member], hints: Hints, exporter: Member | None = None
    ) -> None:
        self._source, self._user_id = source, hints.require_user(source)
        self._members = {member.id: member for member in members}
        self._name_counts = Counter(_key(member.name) for member in self._members.values())
        self._wanted = hints.member or self._user_id
        self._named: list[Member] = []
        self._matches: list[Member] = []
        if hints.member or _key(self._user_id) not in _PLACEHOLDERS:
            self._named = self._called(self._wanted)
            self._matches = self._named or self._with_first_name(self._wanted)
        if exporter and not (self._named or hints.member):
            self._matches = list({*self._matches, exporter})
        self.user = self._matches[0] if len(self._matches) == 1 else None
        if hints.member and not self.user:
            raise self.refusal()

    def speaker(self, member_id: str) -> str | None:
        """None for the user. Facts go by the speaker's name, so no two people may share one."""
        member = self._members.get(member_id, Member(member_id, member_id))
        if member == self.user:
            return None
        name = str(member) if self._name_counts[_key(member.name)] > 1 else member.name
        return f"{name} (a member)" if _key(name) == _key(self._user_id) else name

    def caveats(self) -> Iterator[Caveat]:
        if not self.user and self._members:
            outcome = "No message counts as the user's own; each is kept under its writer's name."
            yield Caveat(f"{self._cause()} {outcome} {self._advice()}")
        elif self.user and not self._named:
            yield Caveat(f"In {self._source}, {self._user_id} was taken to be {self.user}.")

    def refusal(self) -> UnknownMemberError:
        return UnknownMemberError(f"{self._cause()} {self._advice()}")

    def _cause(self) -> str:
        how_many = "more than one member may be" if self._matches else "no member is called"
        return f"In {self._source}, {how_many} {self._wanted!r}."

    def _advice(self) -> str:
        members = sorted(map(str, self._matches or self._members.values()))
        more = f", and {len(members) - _MAX_LISTED:,} more" * (len(members) > _MAX_LISTED)
        return f"{NAME_THE_MEMBER} Choose from: {', '.join(members[:_MAX_LISTED])}{more}."

    def _called(self, name: str) -> list[Member]:
        if name in self._members:
            return [self._members[name]]
        members = self._members.values()
        return [it for it in members if _key(name) in map(_key, (it.id, it.name, *it.aliases))]

    def _with_first_name(self, name: str) -> list[Member]:
        members = self._members.values()
        return [it for it in members if _key(it.name.partition(" ")[0]) == _key(name)]


def _key(name: str) -> str:
    """A name of emoji alone has no plain form."""
    return plain_name(name) or name
