"""Reads a number and its unit as people write them: "$4.50", "12 quid", "10k", "1h30"."""

import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import regex

from lorewell.core.language.text import STOP_WORDS, fold
from lorewell.core.tracking import vocabulary
from lorewell.schemas.english_words import number_words

_DIGITS = r"[0-9]+(?:[.,'][0-9]+)*|(?<![\w.])\.[0-9]+"
FIGURE = regex.compile(rf"\p{{Sc}}?(?:{_DIGITS})(?:[kKM]\b)?")
"""A number in digits, with its currency sign."""
_TOKEN = regex.compile(rf"[0-9]/[1-9](?![0-9])|{_DIGITS}|\p{{L}}{{0,2}}\$|\p{{Sc}}|\p{{L}}+")
_SPACED_THOUSANDS = regex.compile(r"(?<=[0-9]) (?=[0-9]{3}(?![0-9]))")
_RANGE = regex.compile(r"[0-9] ?(?:-|–| to | or ) ?\p{Sc}?[0-9]")
_CLOCK = regex.compile(r"([0-9]+):([0-5][0-9])")
_NEXT_WORD = regex.compile(r" ?(\p{Sc}|\p{L}+)")
_SIGN_BEFORE = regex.compile(r"\p{L}{0,2}\p{Sc} ?$")
_MAX_CHARS, _MAX_VALUE = 80, 10**12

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

    thousands: Decimal = Decimal(0)
    rest: Decimal | None = None
    unit: str = ""
    in_words: bool = False

    @property
    def value(self) -> Decimal:
        return self.thousands + (self.rest or 0)

    @property
    def is_empty(self) -> bool:
        return self.rest is None and not self.thousands

    def takes(self, number: int) -> bool:
        """Whether a number's word belongs to it: "twenty five" does, and "twelve fifty" not."""
        if self.unit or self.rest is None:
            return not self.unit
        return self.in_words and self.rest % (10 if number < 10 else 100) == 0

    def add(self, value: Decimal | int, *, in_words: bool) -> None:
        self.rest, self.in_words = (self.rest or Decimal(0)) + value, in_words

    def scale(self, by: Decimal | int) -> None:
        self.rest, self.in_words = (self.rest or Decimal(1)) * by, True
        if by >= 1_000:
            self.thousands, self.rest = self.value, None


def quantity(text: str, start: int, end: int, *, is_money: bool) -> Quantity | None:
    """Of the words from `start` to `end`, with a sign or a known unit that touches them.

    None for a range, such as "$20-30", and for what is no number.
    """
    before, after = _SIGN_BEFORE.search(text, 0, start), _NEXT_WORD.match(text, end)
    start = before.start() if before else start
    if after and (vocabulary.currency(after[1]) or vocabulary.unit(after[1])):
        end = after.end()
    said = text[start:end]
    if len(said) > _MAX_CHARS or _RANGE.search(said):
        return None
    tokens = _TOKEN.findall(_plain(said))
    currency = next(filter(None, map(vocabulary.currency, tokens)), "")
    if currency == "GBP" and not is_money and any(map(vocabulary.unit, tokens)):
        currency = ""  # Pounds of weight.
    found = (
        _money(_SPACED_THOUSANDS.sub("", said), currency)
        if is_money or currency
        else _measure(tokens)
    )
    return found if found and found.value < _MAX_VALUE else None


def _plain(said: str) -> str:
    """Folding alone would turn "1½" into "11⁄2"."""
    spelt = (f" {unicodedata.normalize('NFKC', it)} " if it in "¼½¾⅓⅔" else it for it in said)
    return _CLOCK.sub(r"\1 h \2", fold("".join(spelt)).replace("⁄", "/"))


def _money(said: str, currency: str) -> Quantity | None:
    tokens = ["million" if token == "m" else token for token in _TOKEN.findall(_plain(said))]
    sign = next((at for at, token in enumerate(tokens[:-1]) if token[-1] in "$£€¥₹"), 0)
    if not any(token[-1].isdigit() for token in tokens[:sign]):
        tokens = tokens[sign:]  # "One $4 coffee".
    # Only where a point is not the decimal mark is "1.234" over a thousand.
    if not (groups := _groups(tokens, point_groups=currency not in ("$", "GBP"))):
        return None
    first, *rest = groups
    if first.unit in _CENTS:
        return Quantity(first.value / 100, currency)
    cents = rest[0].value if rest and rest[0].value < 100 else Decimal(0)
    return Quantity(first.value + cents / 100, currency)


def _measure(tokens: list[str]) -> Quantity | None:
    is_counted = "step" in map(vocabulary.unit, tokens)
    if not (groups := _groups(tokens, point_groups=is_counted)):
        return None
    first, second = groups[0], groups[1] if len(groups) > 1 else None
    unit, next_unit = (vocabulary.unit_or_noun(it.unit) if it else "" for it in (first, second))
    if second and unit == "hour" and next_unit in ("", "hour", "minute"):
        return Quantity(round(first.value + second.value / 60, 2), unit)
    if second and not unit and is_counted:  # "9 000 steps".
        return Quantity(first.value * 1_000 + second.value, next_unit)
    if second and not unit and next_unit:  # "2 200mg".
        return Quantity(first.value * second.value, next_unit)
    return Quantity(first.value, unit)


def _groups(tokens: list[str], *, point_groups: bool) -> list[_Group]:
    groups = [_Group()]
    for at, token in enumerate(tokens):
        last = groups[-1]
        if "/" in token or token in _FRACTIONS:
            last.add(_FRACTIONS.get(token) or Decimal(token[0]) / int(token[2]), in_words=False)
        elif token == "quarters":
            last.scale(_FRACTIONS["quarter"])
        elif token in _SCALES:
            last.scale(_SCALES[token])
        elif token in _NUMBERS or token[-1].isdigit():
            is_word = token in _NUMBERS
            if not (last.is_empty or (is_word and last.takes(_NUMBERS[token]))) or token == "oh":
                groups.append(_Group())
            groups[-1].add(
                _NUMBERS[token] if is_word else _decimal(token, point_groups), in_words=is_word
            )
        elif not last.unit and token not in _FILLERS:
            if last.is_empty and at and tokens[at - 1] in ("a", "an"):
                last.add(1, in_words=True)
            last.unit = "" if last.is_empty else token
    return [group for group in groups if not group.is_empty]


def _decimal(digits: str, point_groups: bool) -> Decimal:
    """The last mark is the decimal one, unless it sets off thousands as any others do."""
    *leading, tail = regex.split(r"[.,]", digits.replace("'", ""))
    marks, whole = regex.findall(r"[.,]", digits), "".join(leading)
    may_group = len(set(marks)) == 1 and (marks[0] == "," or point_groups or len(marks) > 1)
    if not marks or (may_group and len(tail) == 3 and whole.strip("0")):
        return Decimal(whole + tail)
    return Decimal(f"{whole or 0}.{tail}")
