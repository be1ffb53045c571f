"""The fixed word lists by which clauses are cut and scored."""

import regex

from lorewell.schemas import english_words


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _set("none nothing nobody nowhere without hardly barely nope").union(
    english_words.NEGATIONS
)
CONDITIONS = _set("if unless whether provided assuming suppose supposing imagine pretend")
# With one of these, the start of a clause is no longer true by itself.
LIMITS = (
    NEGATIONS
    | CONDITIONS
    | _set(
        "only except until till instead rather than anymore either both between stop stopped quit"
        " avoid avoiding kidding joking jk"
    )
)
# What follows one of these may be somebody's claim, wish or guess, however far it runs.
REPORTS = _set(
    "say says said tell tells told think thinks thought believe believes claim claims claimed hope"
    " hopes hoping hopefully wish wished dream dreamt dreamed heard doubt guess maybe perhaps"
    " apparently worried afraid"
)
SUBJECTS = _set("i we you he she it they there that this")
COORDINATORS = _set("and but so plus then")
SUBORDINATORS = _set(
    "when whenever while whilst because cause cuz since although though whereas after before as"
    " once where"
)
RELATIVES = _set("which who that where whose")
# "A lot" and "the chance" say nothing without what follows.
NEEDY = _set(
    "lot lots bit way ways chance opportunity part kind sort time times shot plan plans thing"
    " things something anything everything one place reason ability effort decision step steps"
    " impact effect passion love interest need care look eye attention access"
)
# Verbs that need more than an object: "put the keys" is incomplete.
NEEDY_VERBS = _set(
    "put keep make let turn get bring want remind allow encourage inspire spend ask tell teach"
    " combine compare replace swap prefer"
)
INTERJECTIONS = _set(
    "hey hi hello oh ooh ah aw aww wow whoa woah yeah yea yep yup yes ok okay well so and plus also"
    " anyway anyways btw lol lmao haha hahaha omg hmm um uh thanks congrats sure man dude bro"
    " honestly actually basically definitely absolutely certainly totally agreed cool nice great"
    " awesome"
)
SIGN_OFFS = _set("lol lmao haha hahaha tbh though too man dude bro")
INTENSIFIERS = _set(
    "really very super totally definitely absolutely truly actually literally honestly basically"
    " seriously incredibly extremely also"
)
# These are intensifiers only before an adjective: "so happy", but not "so I left".
DEGREES = _set("so pretty quite")

FIRST_PERSON = _set("i me my mine myself we us our ours")
THIRD_PERSON = _set("he him his she her")
TIMES = _set(
    "yesterday today tonight tomorrow ago last next recently lately week weeks weekend month months"
    " year years summer winter spring autumn"
).union(english_words.WEEKDAYS, set(english_words.MONTHS) - {"may"})
POINTERS = _set("it that this")
DEFINITES = _set("the this these those")
REASONS = _set("because since")
CHANGES = _set(
    "now nowadays anymore longer instead switched switching changed moved moving replaced swapped"
    " stopped quit cancelled canceled"
)
LIKINGS = _set("love enjoy favorite favourite fan")
# Health and instructions. Losing one does harm, which the training data does not show.
VITAL = regex.compile(
    r"(?i)^\W*(?:please\W+)?(?:always|never|remember that|call me)\b|\bfrom now on\b"
    r"|\b(?:all?[eé]rg|intoleran|diagnos[ei][ds]\b|medication|pregnant)|过敏|過敏|アレルギー"
)
TASTES = _set(
    "vegan vegetarian deadline budget prefer preference dislike hate avoid refuse aversion"
)
# "I" and "my" in other languages, which have no tagger to go by.
OWN_ABROAD = regex.compile(
    r"(?i)[我私僕俺]|\b(?:i|my|we|our|ich|mein\w*|je|j'\w+|mon|ma|mes|yo|mis?|io|mi[oa]|eu|meu"
    r"|minha|ik|mijn|я|мо[йяи])\b"
)

# Chinese and Japanese clauses are cut at a comma, unless the sentence holds a condition, a
# contrast or a negation.
CJK_LIMITS = regex.compile(
    r"[不没沒无無未别別非否但却卻只除若]|如果|要是|假如|虽然|雖然|可是|的话|的話"
    r"|ない|なかっ|なく|ません|ず|たら|なら|れば|けど|だけ|しか"
)
