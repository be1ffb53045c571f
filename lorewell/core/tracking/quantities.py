"""Reads a number and its unit as people write them: "$4.50", "12 quid", "10k", "1h30"."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import regex

from lorewell.core.language.text import STOP_WORDS, fold
from lorewell.core.tracking import vocabulary
from lorewell.schemas.english_words import number_words

_DIGITS = r"[0-9]{1,3}(?: [0-9]{3})+(?![0-9])|[0-9]+(?:[.,'][0-9]+)*|(?<![\w.])\.[0-9]+"
_TOKEN = regex.compile(rf"{_DIGITS}|\p{{L}}{{0,2}}\$|\p{{Sc}}|¢|\p{{L}}+")
FIGURE = regex.compile(rf"\p{{Sc}}?(?:{_DIGITS})(?:[kKM]\b)?")
"""A number in digits, with its currency sign."""
_NEXT_WORD = regex.compile(r" ?(\p{Sc}|\p{L}+)")
_SIGN_BEFORE = regex.compile(r"\p{L}{0,2}\p{Sc} ?$")
_MAX_DIGITS = 15

_TENS = "thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_NUMBERS = number_words(1, 20) | {word: 30 + 10 * at for at, word in enumerate(_TENS)}
_NUMBERS |= {"fiver": 5, "tenner": 10, "couple": 2, "twice": 2, "once": 1, "oh": 0}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "k": 10**3, "grand": 10**3}
_SCALES |= {"lakh": 10**5, "million": 10**6}
_FRACTIONS = {"half": Decimal("0.5"), "quarter": Decimal("0.25")}
_CENTS = frozenset({"cent", "cents", "c", "¢", "p", "pence"})
_FILLERS = STOP_WORDS | {"around", "roughly", "nearly", "almost", "over", "under", "extra", "more"}


class Quantity(NamedTuple):
    value: Decimal
    unit: str


@dataclass
class _Group:
    """One number, and the unit that closes it."""

    whole: Decimal = Decimal(0)
    part: Decimal | None = None
    unit: str = ""
    in_words: bool = False

    @property
    def value(self) -> Decimal:
        return self.whole + (self.part or 0)

    @property
    def is_empty(self) -> bool:
        return self.part is None and not self.whole

    def takes(self, number: int) -> bool:
        """ "Twenty five" is one number, and "twelve fifty" is two."""
        part = self.part or 0
        return not self.unit and (
            self.part is None or (self.in_words and part % (10 if number < 10 else 100) == 0)
        )

    def scale(self, by: int) -> None:
        self.part, self.in_words = (self.part or 1) * Decimal(by), True
        if by >= 1_000:
            self.whole, self.part = self.value, None


def quantity(text: str, start: int, end: int, *, is_money: bool) -> Quantity | None:
    """Of the words from `start` to `end`, with a sign or a known unit that touches them."""
    before, after = _SIGN_BEFORE.search(text, 0, start), _NEXT_WORD.match(text, end)
    start = before.start() if before else start
    if after and (vocabulary.currency(after[1]) or vocabulary.unit(after[1])):
        end = after.end()
    tokens = _TOKEN.findall(fold(text[start:end]))
    if any(len(token) > _MAX_DIGITS and token[-1].isdigit() for token in tokens):
        return None
    signs = [at for at, token in enumerate(tokens[:-1]) if token[-1] in "$£€¥₹"]
    if signs and not any(token[-1].isdigit() for token in tokens[: signs[0]]):
        tokens = tokens[signs[0] :]  # "One $4 coffee".
    named = next(filter(None, map(vocabulary.currency, tokens)), "")
    if named == "GBP" and not is_money and any(map(vocabulary.unit, tokens)):
        named = ""  # Pounds of weight.
    groups = _groups(tokens, is_money or bool(named))
    if not groups:
        return None
    if is_money or named:
        return Quantity(_money(*groups[:2]), named)
    first, *rest = groups
    if rest and first.unit == "hour" and rest[0].unit in ("", "minute"):
        return Quantity(round(first.value + rest[0].value / 60, 2), "hour")
    return Quantity(first.value, first.unit or (rest[0].unit if rest else ""))


def _money(first: _Group, second: _Group | None = None) -> Decimal:
    if first.unit in _CENTS:
        return first.value / 100
    return first.value + (second.value / 100 if second and second.value < 100 else 0)


def _groups(tokens: list[str], is_money: bool) -> list[_Group]:
    groups = [_Group()]
    for at, token in enumerate(tokens):
        last = groups[-1]
        if token[-1].isdigit() or token in _NUMBERS:
            _add_number(groups, token)
        elif token in _SCALES:
            last.scale(_SCALES[token])
        elif token in _FRACTIONS:
            last.whole += _FRACTIONS[token]
        elif not last.unit and token not in _FILLERS:
            if last.is_empty and at and tokens[at - 1] in ("a", "an"):
                last.part = Decimal(1)
            if not last.is_empty:
                last.unit = token if is_money else vocabulary.unit_or_noun(token)
    return [group for group in groups if not group.is_empty]


def _add_number(groups: list[_Group], token: str) -> None:
    is_word = token in _NUMBERS
    if not (groups[-1].is_empty or (is_word and groups[-1].takes(_NUMBERS[token]))):
        groups.append(_Group())
    elif token == "oh":  # "Four oh five".
        return
    groups[-1].part = (groups[-1].part or 0) + (
        Decimal(_NUMBERS[token]) if is_word else _decimal(token)
    )
    groups[-1].in_words = is_word


def _decimal(digits: str) -> Decimal:
    """The last mark is the decimal one, unless three digits follow it and no other kind of mark.

    So "1,234" and "1.234" are both over a thousand, while "0.125" and "1,234.567" are not whole.
    """
    whole, mark, tail = regex.match(r"(?:(.*)([.,]))?(.*)", digits).groups("")  # type: ignore[union-attr]
    plain = regex.sub(r"\D", "", whole)
    groups = len(tail) == 3 and plain.strip("0") and not set(whole) & set(".,") - {mark}
    if not mark or groups:
        return Decimal(regex.sub(r"\D", "", digits))
    return Decimal(f"{plain or 0}.{regex.sub(r'[^0-9]', '', tail)}")
