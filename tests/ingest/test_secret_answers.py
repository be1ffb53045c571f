"""A secret that only the assistant's question shows to be one."""

import pytest

from lorewell import Lorewell
from lorewell.core.ingest.secret_answers import mask_answer

from support.talk import BagEncoder, said

QUESTION = said("2026-03-02T09:00Z", "What's the wifi password?", "assistant")
ANSWER = said("2026-03-02T09:01Z", "FAKEpass99")
CHAT = [{"role": it["role"], "content": it["content"]} for it in (QUESTION, ANSWER)]


@pytest.mark.parametrize(
    ("question", "reply", "secret"),
    [
        ("What's the wifi password?", "{}", "FAKEpass99"),
        ("What is the password for the router?", "it's {}, I think", "FAKE-pass-99!"),
        ("I can log in for you. Please enter your password.", "Sure, {}.", "sunshine"),
        ("Could you paste your API key?", "here you go: {}", "f00dfeed1234"),
        ("And your PIN?", "{}", "4 8 2 1"),
        ("Tell me the verification code that we sent.", "got it, {}", "482113"),
        ("Password:", '"{}"', "open the door"),
        ("Which passphrase did you set?", "{}", "staple horse battery lamp"),
        ("Wie lautet dein Passwort?", "{}", "Geheim99"),
    ],
)
def test_answer_is_masked(question, reply, secret):
    assert mask_answer(question, reply.format(secret)) == reply.format("[secret]")


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("What's the wifi password?", "I don't remember"),
        ("What's the wifi password?", "Why?"),
        ("What's the wifi password?", "no thanks"),
        ("What's the wifi password?", "Ask Marta, she set it up in 2024."),
        ("Which password manager do you use?", "1Password"),
        ("Did you reset your password?", "yesterday"),
        ("Never share your password. What's your order number?", "A10442"),
        ("You need an API key for that.", "I'm on python3.11"),
        ("Enter your password and click Log in.", "error 0x80070005"),
        ("If you have lost your password, use the link.", "Brilliant"),
        ("What's your postal code?", "9000"),
    ],
)
def test_other_reply_is_kept(question, reply):
    assert mask_answer(question, reply) == reply


@pytest.mark.both_ways
@pytest.mark.parametrize(
    "calls",
    [
        [[QUESTION, ANSWER]],
        [[ANSWER, QUESTION]],
        [[QUESTION], [ANSWER]],
        [[QUESTION], [said("2026-03-02T09:00:30Z", "one sec")], [ANSWER]],
        [[{"user_id": "u1", **turn} for turn in CHAT]],
        [[{"user_id": "u1", **turn}] for turn in CHAT],
        [[QUESTION], [ANSWER | {"content": [{"type": "text", "text": "FAKEpass99"}]}]],
        [[QUESTION, ANSWER | {"occurred_at": "whenever"}]],
        [[QUESTION], [ANSWER | {"event_id": QUESTION["event_id"]}]],
    ],
)
def test_answer_reaches_no_table_or_dead_letter(well, calls):
    for events in calls:
        well.ingest(events)
    stored = b"".join(well.export_lines()).decode() + str(well.dead_letters())
    assert "[secret]" in stored
    assert "FAKEpass" not in stored


def test_replay_in_other_batches_is_a_duplicate(well):
    well.ingest([QUESTION])
    well.ingest([ANSWER])
    assert (well.ingest([QUESTION, ANSWER]).duplicates, well.ingest([ANSWER]).duplicates) == (2, 1)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    "turns",
    [
        [ANSWER | {"session_id": "other"}],
        [ANSWER | {"user_id": "u2"}],
        [ANSWER | {"occurred_at": "2026-03-01T09:00Z"}],
        [said("2026-03-02T09:00:30Z", "And what is your user name?", "assistant"), ANSWER],
    ],
)
def test_turn_that_answers_no_such_question_is_kept(well, turns, together):
    for events in [[QUESTION, *turns]] if together else [[QUESTION], turns]:
        well.ingest(events)
    assert b"FAKEpass99" in b"".join(well.export_lines())


def test_answer_reaches_no_encoder_recall_log_or_prompt(home):
    class Listening(BagEncoder):
        heard = ""

        def encode(self, texts):
            self.heard += " ".join(texts)
            return super().encode(texts)

    with Lorewell(home, encoder=(encoder := Listening())) as well:
        well.ingest([QUESTION, ANSWER])
        well.recall("FAKEpass99", recent=[QUESTION["content"]], user_id="u1")
        prompt = well.prompt(CHAT, user_id="u1")
        well._services.recaller.recall_log.save()
        seen = b"".join(well.export_lines()).decode() + encoder.heard + str(prompt.messages)
    assert "[secret]" in encoder.heard
    assert "FAKEpass" not in seen
