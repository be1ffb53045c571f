import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell.core.language.emotion import emotion_entropy
from lorewell.schemas.events.event import Prosody

from support.paths import ROOT, SHARED_DATA

ANSWER = """Sure! An index helps when a query filters on a column with many distinct values.

1. Run the query with EXPLAIN and look for a sequential scan.
2. Create the index, then check that the planner uses it. A failed build leaves it invalid.
3. Kill any session that holds a lock, and retry if you see an error.

The best choice depends on your workload. I'm happy to help with the next step.
"""
GRIEF = "My father passed away and I am devastated."


@pytest.fixture(scope="module")
def benchmark_script():
    return runpy.run_path(str(ROOT / "benchmarks" / "emotion.py"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I live in Porto.",
        "Thanks!",
        "How do I kill a process after a fatal error?",
        "if (x != 3 && !done) { return; }",
        "SELECT name FROM users WHERE id = 3",
        "Why does this fail?\n```python\nraise Panic('I HATE this!!!')\n```",
        "See www.example.com for the life of Henry III.",
        "https://example.com/so-sad-and-furious",
        "我住在成都。",
        ANSWER,
    ],
)
def test_flat_talk_scores_near_zero(text):
    assert emotion_entropy(text) <= 0.11


@pytest.mark.parametrize(
    "text",
    [
        GRIEF,
        "I got the job!!! I'm over the moon",
        "I am absolutely furious with them.",
        "omg im sooo scared",
        "I’m heartbroken",
        "😭😭",
    ],
)
def test_strong_emotion_scores_high(text):
    assert emotion_entropy(text) >= 0.7


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [
        ("I'm annoyed.", "I'm furious."),
        ("I'm sad.", "I'm so sad."),
        ("I'm sad.", "I'm SAD."),
        ("I'm sad.", "I'm saaaad."),
        ("I'm not worried.", "I'm worried."),
        ("We won.", "We won!"),
        ("We won!", "We won!!"),
        ("我们赢了。", "我们赢了！"),
        ("I told you twice.", "I TOLD YOU TWICE."),
        ("It closed.", "It closed :("),
        ("The worker process died overnight.", "My old dog died overnight."),
    ],
)
def test_score_follows_how_strongly_it_is_put(weaker, stronger):
    assert emotion_entropy(weaker) < emotion_entropy(stronger)


def test_swing_outscores_either_feeling_kept_up():
    joy, pain = "I am happy today. ", "I am sad today. "
    assert emotion_entropy(joy + pain) > max(emotion_entropy(joy * 2), emotion_entropy(pain * 2))


@pytest.mark.parametrize("text", [ANSWER, "I am a bit annoyed. The bus comes at six. ", GRIEF])
def test_length_alone_does_not_raise_the_score(text):
    assert emotion_entropy(f"{text}\n" * 50) == pytest.approx(emotion_entropy(text), abs=0.001)


def test_grief_still_shows_among_flat_sentences():
    assert emotion_entropy("The form has three pages. " * 10 + GRIEF) >= 0.7


@pytest.mark.parametrize(
    "signals",
    [Prosody(tone="Angry"), Prosody(tone="very excited"), Prosody(volume=2), Prosody(speed=0.5)],
)
def test_voice_shows_emotion_that_the_words_do_not(signals):
    assert emotion_entropy("I live in Porto.", signals) >= 0.5


@pytest.mark.parametrize(
    "signals", [Prosody(), Prosody(tone="calm", speed=1.05, volume=0.95), Prosody(tone="xyzzy")]
)
def test_ordinary_voice_changes_nothing(signals):
    assert emotion_entropy(GRIEF, signals) == emotion_entropy(GRIEF)


ratios = st.none() | st.floats(min_value=0, exclude_min=True, allow_infinity=False)


@settings(deadline=None)
@given(st.text(), st.builds(Prosody, tone=st.none() | st.text(), speed=ratios, volume=ratios))
def test_any_input_scores_within_bounds_and_signals_never_lower_it(text, signals):
    assert 0 <= emotion_entropy(text) <= emotion_entropy(text, signals) <= 1


def test_auc_counts_a_tie_as_half(benchmark_script):
    lines = [("a", False), ("bb", False), ("cc", True), ("ddd", True)]
    assert benchmark_script["auc"](len, lines) == 3.5 / 4


@pytest.mark.skipif(not (SHARED_DATA / "meld").is_dir(), reason="needs MELD in ../shared/data/meld")
def test_tells_emotional_from_neutral_lines_of_meld(benchmark_script):
    assert benchmark_script["auc"](emotion_entropy, benchmark_script["load"](SHARED_DATA)) >= 0.78
