"""Groups turns into batches that fit one extraction prompt."""

from collections.abc import Sequence

from lorewell.core.language.chunks import chunks, packed
from lorewell.core.language.text import words
from lorewell.schemas.memory.statement import Turn

# With the instructions and a usual reply, a batch fits a local server's default of 4,096 tokens.
BATCH_TURNS = 12
BATCH_CHARS = 2_400
PIECE_CHARS = 1_200

_FILLER = frozenset(
    """a ah ahead alright amazing awesome brilliant bye cheers continue cool excellent fine go good
    goodbye got great ha haha hahaha hello hey hi hm hmm hmmm it k kk lol lot makes morning much
    nah nice night no nope noted not np oh ok okay on perfect ping please pls right see sense so
    sorry sounds sure test thank thanks that that's there thx ty um understood very welcome well wow
    yeah yep yes you yup bitte danke gracias grazie ja merci nein obrigada obrigado oui sí vale да
    спасибо 好 好的 嗯 谢谢 謝謝 はい ありがとう ありがとうございます 네 감사합니다""".split()  # noqa: SIM905
)
_BREAKS = (r"[.!?…][\"'”’)]?\s|[。！？\n]", r"[,;]\s|[，；、]", r"\s")


def batches(turns: Sequence[Turn]) -> list[list[Turn]]:
    """Batches of the turns that could hold a fact, in order. A long turn is split into pieces."""
    pieces = (
        turn.model_copy(update={"text": text})
        for turn in turns
        for text in chunks(turn.text, PIECE_CHARS, _BREAKS)
        if not _FILLER.issuperset(words(text))
    )
    return packed(pieces, lambda piece: len(piece.text), room=BATCH_CHARS, most=BATCH_TURNS)
