"""English words that several layers look for, in lower case.

Stored features and fitted weights depend on these lists, so a change reaches far.
"""

# ruff: noqa: SIM905

# Each month and weekday is followed by its abbreviations.
MONTH_SPELLINGS = """january/jan february/feb march/mar april/apr may june/jun july/jul august/aug
    september/sept/sep october/oct november/nov december/dec""".split()
WEEKDAY_SPELLINGS = """monday/mon tuesday/tues/tue wednesday/weds/wed thursday/thurs/thur/thu
    friday/fri saturday/sat sunday/sun""".split()
MONTHS = [spellings.split("/")[0] for spellings in MONTH_SPELLINGS]
WEEKDAYS = [spellings.split("/")[0] for spellings in WEEKDAY_SPELLINGS]

_NUMBERS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()

NEGATIONS = ("not", "never", "no", "neither", "nor")


def number_words(first: int, last: int) -> dict[str, int]:
    """The numbers from `first` to `last`, at most twenty, by their words."""
    return {_NUMBERS[value - 1]: value for value in range(first, last + 1)}
