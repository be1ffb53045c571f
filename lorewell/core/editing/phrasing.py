"""The little English grammar that edits need: the first person, and a sentence for a triple."""

import regex

_IRREGULAR = {"is": "am", "isn't": "am not", "has": "have", "hasn't": "haven't", "doesn't": "don't"}
_VERB = regex.compile(
    r"(?i)^(?:(?:never|always|often|now|also|still|no longer|\w+ly) )*\K[\w'’]+",
)
_PREPOSITIONS = frozenset({"in", "to", "at", "of", "on", "with", "for", "from", "as", "by"})
_ARTICLE = regex.compile(r"(?i)(?:an?|the|my|his|her|their) ")
_DATE = regex.compile(
    r",? (?:(?:on|in|since|until|from|by) )?(?:the week(?:end)? of )?\d{4}(?:-\d\d){0,2}(?![\w-])"
)


def after_i(rest: str) -> str:
    """ "I live in Ghent", for "lives in Ghent"."""
    return f"I {_VERB.sub(lambda verb: _plain_form(verb[0]), rest, count=1)}"


def _plain_form(verb: str) -> str:
    if irregular := _IRREGULAR.get(verb.lower().replace("’", "'")):
        return irregular
    if verb == "was" or not _is_third_person(verb):
        return verb
    if len(verb) > 4 and verb.endswith("ies"):
        return f"{verb[:-3]}y"
    return regex.sub(r"(?<=ss|sh|ch|x|o)es$|s$", "", verb)


def _is_third_person(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us"))


def sentence(name: str, predicate: str, value: str, *, negated: bool) -> str:
    first, *rest = said = predicate.split("_")
    be = "is not" if negated else "is"
    if first == "is":
        return " ".join([name, be, *rest, f"{value}."])
    if _is_third_person(first):
        return " ".join(
            [name, f"does not {_plain_form(first)}" if negated else first, *rest, f"{value}."]
        )
    if said[-1] in _PREPOSITIONS:
        return " ".join([name, be, *said, f"{value}."])
    return " ".join([f"{name}'s", *said, be, f"{value}."])


def with_value(text: str, old: str, new: str) -> str | None:
    """The text with `new` in place of `old`, or None if it does not hold `old`."""
    if found := _place_of(old, text):
        return text[: found.start()] + with_article(new, text, old) + text[found.end() :]
    return None


def with_article(new: str, text: str, old: str) -> str:
    """`new` with "a" or "an", if the text has one before `old`."""
    found = _place_of(old, text)
    if not (found and found["article"]) or _ARTICLE.match(new):
        return new
    return f"{'an' if new[0].lower() in 'aeiou' else 'a'} {new}"


def _place_of(value: str, text: str) -> regex.Match[str] | None:
    # From the end, as the subject may hold the same word.
    pattern = rf"(?ir)(?<!\w)(?P<article>an? )?{regex.escape(value)}(?!\w)"
    return regex.search(pattern, text) if value else None


def undated(text: str) -> str:
    return _DATE.sub("", text)
