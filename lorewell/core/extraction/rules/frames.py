"""Facts with a canonical predicate, found by the patterns of `data/frames.toml`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal, get_args

from lorewell.core.extraction.lexicon import read_table
from lorewell.core.extraction.parsing import phrases
from lorewell.core.extraction.parsing.phrases import Item
from lorewell.core.extraction.parsing.predication import Predication
from lorewell.core.extraction.parsing.tokens import Phrase, Token, has_tag, has_word, mentions
from lorewell.core.extraction.rules.finding import Finding
from lorewell.core.extraction.rules.patterns import Pattern, PatternMatch
from lorewell.core.extraction.rules.people import OWN, Person
from lorewell.core.extraction.rules.wording import from_template, sentence, third_person
from lorewell.schemas.memory.statement import Category

Relation = Literal["holds", "denies", "starts", "ends", "always"]


@dataclass(frozen=True, slots=True)
class Frame:
    predicate: str
    category: Category
    says: str
    exclusive: bool = False
    object: str = ""
    lasting: bool = True
    """False where the simple past tells of one occasion: "I loved it", "I played chess"."""
    general: bool = False
    """True where "the colours" is a remark on something at hand, and only "colours" a fact."""
    may_add: bool = False
    """True where "also" or "second" makes room for one more: a job, but not an age."""
    terse: bool = False
    """True where the rest of the clause adds nothing: "I'm Ana, a nurse"."""
    temporary: bool = False
    """True where a date in the clause is the last day: "staying with Tom this week"."""
    only_if: Literal["", "ending", "change", "news"] = ""
    """The clause must say when it ends, must mark a change, or must not tell of long ago."""
    unless: tuple[str, ...] = ()
    """Classes that the object may not be of."""


@cache
def _by_verb() -> dict[str, list[tuple[Frame, Relation, Pattern]]]:
    index = defaultdict(list)
    for row in read_table("frames.toml")["frame"]:
        patterns = {relation: row.pop(relation, ()) for relation in get_args(Relation)}
        frame = Frame(**{**row, "unless": tuple(row.get("unless", ()))})
        for relation, texts in patterns.items():
            for pattern in map(Pattern.parse, texts):
                for verb in pattern.verbs:
                    index[verb].append((frame, relation, pattern))
    return dict(index)


def framed(said: Predication, who: Person, *, from_subject: bool = False) -> list[Finding]:
    """With `from_subject`, what the clause says of `who` in passing: "nuts give me hives"."""
    taken: set[Token] = set()
    found: list[tuple[Frame, Item, Finding]] = []
    for frame, relation, match in _matches(said, from_subject=from_subject):
        for item in _members(frame, match, said):
            words = [token for token in item.words if not token.is_a("age")] or item.words
            if taken.isdisjoint(words) and (frame.object or _suits(frame, item, match)):
                taken.update(words)
                finding = _finding(frame, relation, item, said, who)
                if match.wanted and item is not match.wanted[0] and not item.denied:
                    finding = replace(finding, exclusive=False)  # Else it would outdate the first.
                others = phrases.around(item, match.listed, said.clause.rest)
                found.append((frame, item, replace(finding, leaves_out=others)))
    # The clause's own words keep its details, but may be about another or hold a second fact.
    is_mixed = len({frame.predicate for frame, _, _ in found}) > 1 or said.clause.has_stray_verb
    afresh = from_subject or is_mixed
    if from_subject and said.tense == "past" and said.clause.subject[0].word in OWN:
        text = sentence(
            f"{who.name}'s", third_person(said.clause.tokens[len(said.clause.lead) + 1 :])
        )
        return [replace(finding, text=text) for _, _, finding in found]
    return [_worded(*each, said, afresh=afresh) for each in found]


def _members(frame: Frame, match: PatternMatch, said: Predication) -> Sequence[Item]:
    if not match.wanted:
        return [Item(said.core[1:] or said.core)]
    # "Ghent, Belgium" is one place.
    is_address = frame.exclusive and all(phrases.is_a(i.words, "name") for i in match.wanted)
    return [i for i in match.wanted if not is_address or i is match.wanted[0] or i.denied]


def _matches(
    said: Predication, *, from_subject: bool
) -> Iterator[tuple[Frame, Relation, PatternMatch]]:
    tokens = said.clause.subject + said.core if from_subject else said.core
    words = {form for token in tokens for form in (token.word, token.lemma)}
    is_actual = not _is_mere_ability(said)
    for frame, relation, pattern in _by_verb().get("^" if from_subject else said.verb.lemma, ()):
        if not pattern.may_match(words):
            continue
        fits = said.negated if pattern.needs_negation else is_actual
        fits = fits and _meets_condition(frame, said)
        if fits and (match := pattern.match(tokens)) and _is_timely(frame, relation, said):
            yield frame, relation, match


def _meets_condition(frame: Frame, said: Predication) -> bool:
    if frame.only_if == "ending":
        return said.lasts_until and said.date is not None and said.date.last > said.today
    if frame.only_if == "change":
        return said.says("change")
    return frame.only_if != "news" or said.is_news


def _is_mere_ability(said: Predication) -> bool:
    """What one can enjoy or need not have says little, unlike what one can speak."""
    modal = said.clause.first_verb.word == "can" or said.is_obliged
    is_fallback = has_word(said.helpers, "always")  # "I can always use the bus"
    return modal and (is_fallback or not said.verb.is_a("skill"))


def _is_timely(frame: Frame, relation: Relation, said: Predication) -> bool:
    if said.tense in {"future", "abandoned"}:
        return False
    if relation in {"starts", "ends"}:
        return said.tense == "past" and not (said.negated or said.ceased or said.progressive)
    if frame.category == "possession" and said.tense == "present" and said.date:
        # What one has on a day is an engagement.
        return has_word(said.own_words, "since", "until")
    if relation == "always" or said.ceased or said.begun:
        return True
    if said.says("passing") and not frame.lasting and not said.verb.is_a("durative"):
        return False
    if said.tense == "past":
        return _goes_on(said) or said.says("formerly") or (frame.lasting and not said.negated)
    return not said.progressive or said.perfect or said.verb.is_a("durative") or _is_new_car(said)


def _is_new_car(said: Predication) -> bool:
    """ "I'm driving a Volvo these days" is about more than this journey."""
    return said.verb.lemma == "drive" and said.says("nowadays")


def _goes_on(said: Predication) -> bool:
    """ "I have lived here for years" still holds; "I lived here for years" does not."""
    since = has_word(said.clause.tokens, "since", "always", "never")
    return said.perfect and (since or said.says("duration") or said.verb.lemma in {"be", "have"})


def _suits(frame: Frame, item: Item, match: PatternMatch) -> bool:
    words = item.words
    if not phrases.is_definite_enough(words):
        return False
    if phrases.is_a(words, *frame.unless) and not _recurs(words):
        return False
    if (
        frame.general
        and len(words) < 3
        and all(t.tag == "JJ" and not t.is_a("food", "name") for t in words)
    ):
        return False
    # One article serves a whole list: "the colours and textures".
    opener = (match.listed or [item])[0].words[0]
    at_hand = opener.word in {"the", "my", "our", "his", "her", "their", "all", "both"}
    if not (frame.general and at_hand) or phrases.is_a(words, "name", "pastime", "nature"):
        return True
    # "My coffee black" and "the smell of rain" are not about any one coffee or smell.
    is_way = words[0].word == "my" and len(words) > 2 and words[1].is_a("food")
    return is_way or any(a.word == "of" and b.tag not in {"DT", "PRP$"} for a, b in pairwise(words))


def _recurs(words: Phrase) -> bool:
    """ "Headaches" and "a chronic cough" are conditions, where "a headache" passes."""
    head = phrases.head(words)
    return head.is_a("ailment") and (head.tag == "NNS" or mentions(words, "impaired"))


def _finding(
    frame: Frame, relation: Relation, item: Item, said: Predication, who: Person
) -> Finding:
    is_event = relation in {"starts", "ends"}
    is_over = relation in {"holds", "denies"} and said.tense == "past" and not _goes_on(said)
    # Whoever stops eating meat starts being vegetarian.
    takes_up = relation == "denies" and said.ceased and bool(frame.object)
    is_over = is_over or said.ceased or mentions(item.words[:-1], "former")
    return Finding(
        who,
        frame.predicate,
        frame.object or _object(frame, item.words),
        _category(frame, item.words),
        negated=said.negated ^ item.denied ^ (relation == "denies") ^ takes_up,
        exclusive=frame.exclusive and not (frame.may_add and _adds(said)),
        ended=(relation == "ends" or is_over) and not takes_up,
        temporary=frame.temporary,
        happens=is_event,
        changes=is_event or said.begun or said.ceased,
        words=item.words,
    )


def _adds(said: Predication) -> bool:
    extra = any(a.is_a("extra") and b.lemma in {"job", "gig"} for a, b in pairwise(said.core))
    return extra or said.says("addition")


def _object(frame: Frame, words: Phrase) -> str:
    if frame.category == "possession":  # The new van is the old van by the time it is sold.
        words = tuple(token for token in words if token.text not in {"new", "old"}) or words
    return words[0].lemma if words[-1].is_a("age") and len(words) == 1 else phrases.as_object(words)


def _category(frame: Frame, words: Phrase) -> Category:
    is_kin = frame.category == "possession" and phrases.is_a(words, "relative")
    return "relation" if is_kin else frame.category


def _worded(
    frame: Frame, item: Item, finding: Finding, said: Predication, *, afresh: bool
) -> Finding:
    is_plain = said.core[-1] == item.words[-1] and not has_tag(said.own_words, "TIME")
    is_contrast = item.denied and item.words[0].word != "no"
    if frame.object or not (afresh or frame.terse or is_contrast or (is_plain and frame.exclusive)):
        return finding
    words = tuple(token for token in item.words if not token.is_a("former", "age"))
    return replace(finding, text=from_template(frame.says, words or finding.object, finding))
