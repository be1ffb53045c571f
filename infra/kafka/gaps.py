"""Tracks the offsets that a consumer passed over, to tell which of them retention had deleted."""


class Gaps:
    """For one partition. A gap is kept until a commit passes it, which a held message delays."""

    def __init__(self) -> None:
        self._next: int | None = None
        self._gaps: list[range] = []

    def note(self, first: int, after: int) -> None:
        """The consumer went on at `first`, and has come to just before `after`."""
        if self._next is not None and self._next < first:
            self._gaps.append(range(self._next, first))
        self._next = max(after, self._next or 0)

    def rewind(self, offset: int) -> None:
        """The consumer goes back, and so will meet the later gaps again."""
        self._next = offset
        self._gaps = [range(gap.start, min(gap.stop, offset)) for gap in self._gaps]

    def deleted(self, start: int, committed: int | None) -> tuple[tuple[int, int], ...]:
        """Forgets the gaps beyond the partition's `start`: compaction or transactions left them."""
        cut = (range(gap.start, min(gap.stop, start)) for gap in self._gaps)
        self._gaps = [gap for gap in cut if gap and gap.stop > (committed or 0)]
        return tuple((gap.start, gap.stop) for gap in self._gaps)
