"""Picks the turns that are worth a call, and groups them into batches that fit one prompt."""

from collections.abc import Sequence
from dataclasses import replace

from lorewell.core.extraction.llm.transcript import Line
from lorewell.core.language.chunks import chunks, packed
from lorewell.core.language.text import words

BATCH_TURNS = 12
BATCH_CHARS = 2_400

_FILLER = frozenset(
    """a ah ahead alright amazing awesome brilliant bye cheers continue cool excellent fine go good
    goodbye got great ha haha hahaha hello hey hi hm hmm hmmm it k kk lol lot makes morning much
    nah nice night no nope noted not np oh ok okay on perfect ping please pls right see sense so
    sorry sounds sure test thank thanks that that's there thx ty um understood very welcome well wow
    yeah yep yes you yup bitte danke gracias grazie ja merci nein obrigada obrigado oui sí vale да
    спасибо 好 好的 嗯 谢谢 謝謝 はい ありがとう ありがとうございます 네 감사합니다""".split()  # noqa: SIM905
)
_BREAKS = (r"[.!?…][\"'”’)]?\s|[。！？\n]", r"[,;]\s|[，；、]", r"\s")


def is_worth_reading(line: Line) -> bool:
    """A bare "yes" tells nothing, unless it answers a question."""
    return line.question is not None or not _FILLER.issuperset(words(line.turn.text))


def batches(lines: Sequence[Line]) -> list[list[Line]]:
    """In order. A turn that is too long for a batch is one by itself, and is read in pieces."""
    worthy = filter(is_worth_reading, lines)
    return packed(worthy, lambda line: len(line.text), room=BATCH_CHARS, most=BATCH_TURNS)


def pieces(batch: Sequence[Line]) -> list[list[Line]]:
    """The lines of each prompt that the batch takes."""
    first = batch[0]
    if len(first.text) <= BATCH_CHARS:
        return [list(batch)]
    cut = (replace(first, text=text) for text in chunks(first.text, BATCH_CHARS, _BREAKS))
    return [[piece] for piece in cut]
