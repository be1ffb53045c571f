"""Rebuilds turns without an LLM, by joining the spans that they keep into sentences."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from lorewell.context.compression.extras import of_call
from lorewell.context.scoring.spans import CORE
from lorewell.schemas.recall.context import ContextClause, ContextTurn, Segment

Key = tuple[int, int, int]
"""A turn's position, a clause's place and a span. Place -1 stands for the whole exchange."""

MASKED = "…"

_FENCE = "```"
_CLOSED = (*".!?…:]", '."', '!"', '?"', ".”", ".)")
_CLOSED_WIDE = tuple("。！？")
# Merging more turns would save few labels, and make a segment's sources too vague.
_MAX_MERGED = 4


class Extract(NamedTuple):
    segment: Segment
    turns: tuple[ContextTurn, ...]
    """The turns that it was made from. Empty for a turn that had to stay verbatim."""


def label(turn: ContextTurn) -> str:
    if turn.role == "tool" and not turn.tool_call_id:
        return "Tool result: "
    return f"{turn.speaker}: " if turn.speaker and turn.role in ("user", "assistant") else ""


def stub(turn: ContextTurn) -> Segment:
    """The turn with its text masked and no label: the smallest form that it can take."""
    return _segment(turn, "", MASKED, is_whole=False)


def source(turn: ContextTurn) -> str:
    """The turn's text, or after a compaction the clauses that remain of it."""
    return _sentences(turn, None) if turn.text is None else turn.text


def intact(turn: ContextTurn) -> Segment:
    return _segment(turn, label(turn), source(turn), is_whole=turn.text is not None)


def refill(
    turns: Iterable[ContextTurn], fixed: Container[int], kept: Container[Key]
) -> list[Extract]:
    """Turns at `fixed` positions stay verbatim. The others are rebuilt from their kept spans."""
    extracts: list[Extract] = []
    for run in _runs(turns, fixed, kept):
        first = run[0]
        if first.position in fixed:
            extracts.append(Extract(intact(first), ()))
        elif len(run) == 1 and _is_whole(first, kept):
            extracts.append(Extract(intact(first), (first,)))
        else:
            text = _joined(_sentences(turn, kept) for turn in run)
            # The end of a message closes its last sentence well enough, and saves a token.
            text = text if text.endswith("..") else text.rstrip(".!。！") or text
            is_empty = not (text or first.tool_calls)
            segment = _segment(first, label(first), MASKED if is_empty else text, is_whole=False)
            sources = tuple(dict.fromkeys(turn.source for turn in run))
            extracts.append(Extract(segment.model_copy(update={"sources": sources}), tuple(run)))
    return extracts


def survivors(
    turns: Iterable[ContextTurn], fixed: Container[int], kept: Container[Key]
) -> Iterator[ContextTurn]:
    """The turns for the next state: every clause that is still shown, in its full wording."""
    for turn in turns:
        if turn.position in fixed:
            yield turn
        elif (turn.exchange, -1, CORE) in kept:
            clauses = tuple(it for it in turn.clauses or () if _shows(turn, it, kept))
            text = turn.text if clauses == turn.clauses else None
            yield turn.model_copy(update={"clauses": clauses, "text": text})


def _runs(
    turns: Iterable[ContextTurn], fixed: Container[int], kept: Container[Key]
) -> list[list[ContextTurn]]:
    """The turns that are shown, in runs that can share one speaker's label."""
    shown = [it for it in turns if it.position in fixed or (it.exchange, -1, CORE) in kept]
    apart = {turn.caller for turn in shown}
    runs: list[list[ContextTurn]] = []
    last_voice = None
    for turn in shown:
        is_alone = turn.position in fixed or turn.position in apart or turn.role == "tool"
        shares = turn.speaker and not (is_alone or turn.tool_calls)
        day = turn.occurred_at and turn.occurred_at.date()
        voice = (turn.role, turn.speaker, turn.name, turn.session_id, day) if shares else None
        if voice and voice == last_voice and len(runs[-1]) < _MAX_MERGED:
            runs[-1].append(turn)
        else:
            runs.append([turn])
        last_voice = voice
    return runs


def _segment(turn: ContextTurn, prefix: str, text: str, *, is_whole: bool) -> Segment:
    # Providers refuse a tool's message that answers no call.
    is_stray = turn.role == "tool" and not turn.tool_call_id
    return Segment(
        role="user" if is_stray else turn.role,
        content=prefix + text if text or is_stray else "",
        sources=(turn.source,),
        form="verbatim" if is_whole and not turn.is_shed else "extract",
        occurred_at=turn.occurred_at,
        name=turn.name,
        tool_calls=turn.tool_calls,
        tool_call_id=turn.tool_call_id,
        extras=turn.extras if is_whole else of_call(turn),
    )


def _shows(
    turn: ContextTurn, clause: ContextClause, kept: Container[Key] | None, span: int = CORE
) -> bool:
    return kept is None or (turn.position, clause.place, span) in kept


def _is_whole(turn: ContextTurn, kept: Container[Key]) -> bool:
    return turn.text is not None and all(
        _shows(turn, clause, kept, span)
        for clause in turn.clauses or ()
        for span in range(len(clause.spans))
    )


def _sentences(turn: ContextTurn, kept: Container[Key] | None) -> str:
    found: list[str] = []
    last = None
    for clause in turn.clauses or ():
        if not _shows(turn, clause, kept):
            continue
        pieces = [piece for piece in clause.pieces if _shows(turn, clause, kept, piece.span)]
        text = "".join(piece.text for piece in pieces).lstrip()
        keeps_start, continues = pieces[0] is clause.pieces[0], bool(clause.joint.strip())
        if last and last.place == clause.place - 1 and continues and keeps_start:
            found[-1] = found[-1].removesuffix(last.stop) + clause.joint + text + clause.stop
        else:
            found.append((text if keeps_start and not continues else _capital(text)) + clause.stop)
        last = clause
    return _joined(found)


def _capital(text: str) -> str:
    """Capitalises the first word, unless it is like "iPhone", an address or a file's name."""
    first = text.split(maxsplit=1)[0].replace("'", "").replace("’", "").rstrip(",")
    return text[0].upper() + text[1:] if first.isalpha() and first.islower() else text


def _joined(sentences: Iterable[str]) -> str:
    parts: list[str] = []
    for sentence in filter(None, sentences):
        parts += [_gap(parts, sentence), sentence]
    return "".join(parts)


def _gap(before: Sequence[str], sentence: str) -> str:
    if not before:
        return ""
    if sentence.startswith(_FENCE) or not before[-1].endswith(_CLOSED + _CLOSED_WIDE):
        return "\n"
    return "" if before[-1].endswith(_CLOSED_WIDE) else " "
