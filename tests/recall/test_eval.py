"""`lorewell eval`: what the model is told, on questions and on threads."""

import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from lorewell import InvalidInputError
from lorewell.cli import app
from lorewell.core.evaluation import truth_of
from lorewell.schemas.recall.evaluation import LabelledQuestion
from lorewell.tasks.evaluation.labelled import Crowd, read_labelled
from lorewell.tasks.evaluation.run import told_for

from support.fake_llm import FakeLLM
from support.talk import at, only, said

METHODS = {"lorewell", "bm25", "vector", "fused"}
NOW = datetime(2026, 3, 10, 0, 5, tzinfo=UTC)
CHATTER = [
    said(f"2025-05-{day:02}T10:0{turn}Z", text.format(day), role, session_id=f"s{day}")
    for day in range(1, 21)
    for turn, (role, text) in enumerate(
        [("user", "Shorten chapter {} of the handbook."), ("assistant", "Chapter {} is shorter.")]
    )
]
HOME = said("2025-01-05T09:00Z", "I live in Porto.")
ORDER = said("2025-01-06T09:00Z", "Always give me prices in euros.")
LOCKER = said("2025-02-05T09:00Z", "The gym gave me locker 4471.")
ASKED = {"user_id": "u1", "question": "Which locker did the gym give me?"}
THREAD = {
    "user": "ana",
    "kind": "update",
    "turns": [
        {"days_ago": 90, "role": "user", "text": "Our plan is called Teamwork."},
        {"days_ago": 90, "role": "assistant", "text": "Noted."},
        {"days_ago": 0, "text": "We dropped to the Solo plan."},
    ],
    "ask": "What plan am I on?",
    "current": ["solo"],
    "stale": ["Teamwork"],
}


def write(path, *rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def run(*arguments):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)])


def report_of(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def by_method(rows, category="all"):
    found = {row["method"]: row for row in rows if row["category"] == category}
    assert found.keys() == METHODS
    return found


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "talk/events.jsonl", HOME, ORDER, LOCKER, *CHATTER).parent


@pytest.mark.parametrize(
    ("lines", "right", "misled"),
    [
        (["- [2025-03-01] On SOLO now."], True, False),
        (["- [2025-01-01] On Team.", "- [2025-03-01] On Solo."], True, False),
        (["- [2025-01-01] On Team."], False, True),
        (["- On Team since 2025-01-01.", "- [2025-03-01] On Solo."], False, True),
        (["- From Team to Solo."], True, False),
        (["- [2025-01-01, superseded] On Team."], False, False),
        (["- [2025-03-01, superseded in whole or part] On Solo."], False, False),
        (["- [2025-03-01] Solo superseded the rest."], True, False),
        (["A heading about Solo and Team"], False, False),
        ([], False, False),
    ],
)
def test_stale_value_misleads_unless_marked_or_dated_beside_the_current(lines, right, misled):
    assert truth_of("\n".join(lines), ["Solo"], ["Team"]) == (right, misled)


class TestQuestions:
    def test_scored_text_is_what_prompt_gives(self, well):
        well.ingest([HOME, ORDER, LOCKER, *CHATTER])
        question = LabelledQuestion(**ASKED, evidence=[], asked_at="2025-06-01T12:00")
        told = told_for(well._services, well, question, NOW, 400)
        prompt = well.prompt(
            ASKED["question"], user_id="u1", memory_budget=400, now=at("2025-06-01T12:00")
        )
        whole = "\n\n".join(message["content"] for message in prompt.messages)
        assert whole == f"{told.text}\n\n{ASKED['question']}"
        assert "Today is 2025-06-01" in told.text

    def test_told_counts_both_blocks_and_all_methods_fill_one_budget(self, folder):
        evidence = [each["event_id"] for each in (HOME, ORDER, LOCKER)]
        write(folder / "questions.jsonl", ASKED | {"evidence": evidence})
        report = report_of(folder, "--k", 1, "--memory-budget", 300)
        rows = by_method(report["figures"])
        assert (rows["lorewell"]["recall"], rows["lorewell"]["told"]) == (pytest.approx(1 / 3), 1)
        assert all(row["told"] > 0 and row["told_tokens"] <= 300 for row in rows.values())
        # BM25 has only the passages that share a word with the question.
        assert {name for name, row in rows.items() if row["told_tokens"] < 250} == {"bm25"}
        assert (report["memory_budget"], report["truth"]) == (300, [])

    def test_no_budget_tells_nothing(self, folder):
        write(folder / "questions.jsonl", ASKED | {"evidence": [LOCKER["event_id"]]})
        rows = by_method(report_of(folder, "--memory-budget", 0)["figures"]).values()
        assert {(row["recall"], row["told"], row["told_tokens"]) for row in rows} == {(1, 0, 0)}

    def test_current_and_stale_values_need_no_evidence(self, folder):
        write(
            folder / "questions.jsonl",
            ASKED | {"current": [4471], "category": "known"},
            ASKED | {"current": ["9000"], "stale": ["4471"], "category": "outdated"},
            ASKED | {"user_id": "stranger", "current": ["locker"], "category": "only asked"},
        )
        report = report_of(folder)
        for category, expected in {
            "known": (1, 0),
            "outdated": (0, 1),
            "only asked": (0, 0),
        }.items():
            rows = by_method(report["truth"], category).values()
            assert {(row["right"], row["misled"]) for row in rows} == {expected}
        assert (report["memory_budget"], report["figures"], report["unanswerable"]) == (1000, [], 0)

    def test_old_events_outlast_the_configured_retention(self, folder, monkeypatch):
        monkeypatch.setenv("LOREWELL_RETENTION_DAYS", "1")
        write(folder / "questions.jsonl", ASKED | {"evidence": [LOCKER["event_id"]]})
        assert by_method(report_of(folder)["figures"])["vector"]["told"] == 1

    def test_llm_answers_from_the_prompt(self, folder, monkeypatch):
        labels = {"evidence": [], "answer": "4471", "asked_at": "2025-06-01T12:00Z"}
        write(folder / "questions.jsonl", ASKED | labels)
        shown = []

        def reply(request):
            if '"memories"' in request.prompt:
                shown.append(json.loads(request.prompt)["memories"])
            return {"answer": "4471", "agrees": True, "facts": [], "summary": ""}

        with FakeLLM(reply) as server:
            monkeypatch.setenv("LOREWELL_LLM_URL", server.url)
            monkeypatch.setenv("LOREWELL_LLM_MODEL", "fake")
            assert report_of(folder, "--answer", "--k", 1)["answers"]["right"] == 1
        assert all(part in only(shown) for part in ("Today is 2025-06-01", "4471", "handbook"))

    def test_tables_show_a_category_as_plain_text(self, folder):
        labels = {"evidence": [LOCKER["event_id"]], "current": ["4471"], "category": "[/b]\x1b[2J"}
        write(folder / "questions.jsonl", ASKED | labels)
        shown = run(folder).stdout
        assert all(part in shown for part in ("Recall@10", "Told", "Misled", "[/b]"))
        assert "\x1b" not in shown


class TestThreads:
    def test_threads_are_reported_overall_and_by_kind(self, tmp_path, folder):
        unsaid = THREAD | {"user": "ben", "kind": "unsaid", "current": ["Duo"]}
        path = write(tmp_path / "threads.jsonl", THREAD, unsaid)
        report = report_of(tmp_path, "--among", folder, "--others", 3)
        assert report["ingest"]["accepted"] > 2 * len(THREAD["turns"])
        rows = [by_method(report["truth"], kind)["vector"] for kind in ("update", "unsaid", "all")]
        assert [(row["right"], row["misled"]) for row in rows] == [(1, 0), (0, 1), (0.5, 0.5)]
        assert by_method(report_of(path)["truth"], "update")["lorewell"]["right"] == 1

    def test_turns_lie_their_days_before_the_request_in_a_session_a_day(self, tmp_path):
        rows, questions = read_labelled(write(tmp_path / "mine.jsonl", THREAD), NOW)
        events, asked_at = [row.data for row in rows], only(questions).asked_at
        times = [at(event["occurred_at"]) for event in events]
        assert [(asked_at.date() - time.date()).days for time in times] == [90, 90, 0]
        assert times[0] < times[1] < times[2] < asked_at < NOW
        assert events[0]["session_id"] == events[1]["session_id"] != events[2]["session_id"]

    def test_other_talk_is_seeded_and_holds_none_of_the_values(self, tmp_path, folder):
        path = write(tmp_path / "threads.jsonl", THREAD | {"stale": ["CHAPTER 1"]})

        def events():
            return [row.data for row in read_labelled(path, NOW, Crowd(folder, 10)).rows]

        assert events() == events()
        assert len({event["session_id"] for event in events()}) == 2 + 10
        assert not any("chapter 1" in event["content"] for event in events())

    def test_too_little_other_talk_is_refused(self, tmp_path, folder):
        path = write(tmp_path / "threads.jsonl", THREAD)
        with pytest.raises(InvalidInputError, match="23, where 50 are needed"):
            read_labelled(path, NOW, Crowd(folder, 50))


class TestBadInput:
    @pytest.mark.parametrize(
        ("name", "row", "cause"),
        [
            ("questions", ASKED, "evidence: is required"),
            ("questions", ASKED | {"evidence": [], "stale": ["private"]}, "current: is required"),
            ("questions", ASKED | {"current": "private"}, "current: Input should be a valid array"),
            ("questions", ASKED | {"current": [" "]}, "current.0: must not be blank"),
            ("questions", ASKED | {"evidence": [], "asked_at": "private"}, "asked_at: "),
            ("questions", ASKED | {"evidence": [], "asked_at": "0001-01-01"}, "asked_at: must"),
            ("threads", THREAD | {"turns": [{"text": "private"}]}, "turns.0.days_ago: Field"),
            ("threads", THREAD | {"turns": []}, "turns: "),
            ("threads", THREAD | {"current": []}, "current: "),
            ("threads", ["private"], "Input should be an object"),
            ("threads", b'{"user": "private', "Invalid JSON"),
            ("threads", b'{"user": "\xff"}', "is not UTF-8"),
        ],
    )
    def test_error_names_file_line_and_cause_but_no_text(self, tmp_path, name, row, cause):
        path = tmp_path / f"{name}.jsonl"
        path.write_bytes(b"\n" + (row if isinstance(row, bytes) else json.dumps(row).encode()))
        error = run(tmp_path, "--store", tmp_path / "store").exception
        assert isinstance(error, InvalidInputError)
        assert str(error).startswith(f"{path}, line 2: {cause}")
        assert "private" not in str(error).removeprefix(str(path))
        assert not (tmp_path / "store").exists()

    def test_broken_event_among_the_other_talk_is_named(self, tmp_path, folder):
        write(folder / "events.jsonl", HOME, {"user_id": "u1"})
        error = run(write(tmp_path / "threads.jsonl", THREAD), "--among", folder).exception
        assert "events.jsonl, line 2: content is required" in str(error)

    def test_folder_with_no_labels_says_what_it_needs(self, folder):
        assert "needs questions.jsonl or threads.jsonl" in str(run(folder).exception)

    def test_other_talk_needs_a_folder_and_threads(self, tmp_path, folder):
        assert run(write(tmp_path / "threads.jsonl", THREAD), "--others", 3).exit_code == 2
        write(folder / "questions.jsonl", ASKED | {"evidence": []})
        assert "--among is for threads" in str(run(folder, "--among", folder).exception)
