"""Invented chat sentences whose tags are known, for the shapes that the public text lacks.

Dictionary examples seldom say "my sister studies law" or "I brew beer", and a tagger that has not
seen such sentences reads both verbs as nouns.
"""

import random

from lorewell.core.extraction.wording import with_s
from lorewell.core.language.lexicon import parts_of_speech, word_lists

# "word/TAG" stands for itself, and a bare name for any one of that name's expansions.
GRAMMAR = {
    "sentence": [
        "speaker adverb VBP object adjunct",
        "speaker adverb VBP object adjunct",
        "speaker adverb VBP object and/CC VBP object",
        "speaker VBP link object adjunct",
        "speaker do/VBP not/RB VB object adjunct",
        "I/PRP am/VBP a/DT JOB and/CC VBP object",
        "speaker LIKE VBG and/CC VBG object",
        "relative adverb VBZ object adjunct",
        "relative VBZ link object and/CC VBZ object",
        "relative NAME VBZ object adjunct",
        "NAME VBZ link object",
        "relative 's/VBZ state adjunct",
        "relative 's/POS NN is/VBZ state",
        "my/PRP$ NN 's/VBZ state",
        "my/PRP$ EVENT SCHEDULED link NAME",
        "opening VB object adjunct",
    ],
    "speaker": ["I/PRP", "I/PRP", "I/PRP", "we/PRP"],
    "relative": ["my/PRP$ KIN", "my/PRP$ KIN", "our/PRP$ KIN", "my/PRP$ JJ KIN"],
    "adverb": ["", "", "", "also/RB", "usually/RB", "still/RB", "never/RB", "only/RB"],
    "opening": ["always/RB", "never/RB", "please/UH", "do/VB not/RB", "please/UH always/RB"],
    "object": ["NN", "NNS", "JJ NNS", "a/DT NN", "a/DT JJ NN", "NN NNS", "NAME", "NNS and/CC NNS"],
    "state": ["JJ", "a/DT JOB", "allergic/JJ to/IN NNS", "NAME", "VBG link NAME"],
    "adjunct": ["", "", "link the/DT NN", "link NAME", "every/DT day/NN", "with/IN relative"],
    "link": ["in/IN", "at/IN", "for/IN", "with/IN", "on/IN", "to/IN"],
}
NOUN_LISTS = ("belonging", "workplace", "occasion", "pet", "illness", "drug", "pastime", "manner")


def _words(*names: str) -> list[str]:
    return sorted(word for name in names for word in word_lists()[name] if word.isalpha())


def invent(
    count: int, seen: dict[str, list[str]], rng: random.Random
) -> list[list[tuple[str, str]]]:
    """`seen` gives the words that the teacher put under each tag."""
    verbs = _words("pursuit", "project", "human_verb", "stative", "commanding")
    verbs = [verb for verb in verbs if "v" in parts_of_speech(verb)]
    nouns = [noun for noun in _words(*NOUN_LISTS) if "n" in parts_of_speech(noun)]
    choices = {
        "VB": ("VB", verbs),
        "VBP": ("VBP", verbs),
        "VBZ": ("VBZ", [with_s(verb) for verb in verbs]),
        "VBG": ("VBG", seen["VBG"]),
        "LIKE": ("VBP", ["like", "love", "enjoy", "hate", "prefer"]),
        "SCHEDULED": ("VBZ", ["starts", "ends", "leaves", "finishes", "lands", "expires"]),
        "NN": ("NN", seen["NN"] + nouns * 20),
        "NNS": ("NNS", seen["NNS"]),
        "JJ": ("JJ", seen["JJ"]),
        "KIN": ("NN", _words("relative", "pet")),
        "JOB": ("NN", _words("occupation", "role")),
        "EVENT": ("NN", _words("occasion", "term")),
        "NAME": ("NNP", [name.title() for name in _words("given_name")] * 5 + seen["NNP"]),
    }

    def expand(symbol: str) -> list[tuple[str, str]]:
        if symbol in GRAMMAR:
            return [pair for part in rng.choice(GRAMMAR[symbol]).split() for pair in expand(part)]
        if symbol in choices:
            return [(rng.choice(choices[symbol][1]), choices[symbol][0])]
        word, tag = symbol.split("/")
        return [(word, tag)]

    made = (expand("sentence") for _ in range(count))
    return [[(word[0].upper() + word[1:], tag), *rest, (".", ".")] for (word, tag), *rest in made]
