"""The LLM here is a scripted server: these tests prove the plumbing, and nothing of a model."""

import json
import re
from statistics import fmean, pstdev

import duckdb
import pytest
from typer.testing import CliRunner

from lorewell.agent.tools import TOOLS
from lorewell.cli import app
from lorewell.core.language.text import terms
from lorewell.core.language.tokens import estimate_tokens
from lorewell.infra.llm.tool_model import tool_call
from lorewell.schemas.api.agent import ModelReply
from lorewell.schemas.errors import InvalidInputError, LLMUnavailableError, TokenCapError
from lorewell.training.rollouts import training_rows
from lorewell.training.rollouts.episode import definitions, play
from lorewell.training.rollouts.export import export
from lorewell.training.rollouts.generated_tasks import generate
from lorewell.training.rollouts.groups import mean_rewards, roll_out, scratch_store
from lorewell.training.rollouts.labelled_tasks import from_folder
from lorewell.training.rollouts.phrases import phrases
from lorewell.training.rollouts.reward import Outcome, reward
from lorewell.training.rollouts.scripted_policies import SCRIPTED, Sensible

from support.chatting import calling
from support.fake_llm import FakeLLM, Reply
from support.paths import SHARED_DATA

LOCOMO = SHARED_DATA / "locomo"

TASKS = generate(200, seed=0)
CHANGING = next(task for task in TASKS if len(task.key.outdated) == 2 and task.window > 450)
KEY = CHANGING.key


@pytest.fixture(scope="module")
def store():
    with scratch_store() as well:
        yield well


@pytest.fixture(scope="module")
def groups(store):
    tasks = [CHANGING, *(generate(1, seed)[0] for seed in (1, 2))]
    return [roll_out(store, task, list(SCRIPTED.items())) for task in tasks]


@pytest.fixture(scope="module")
def exported(store, groups, tmp_path_factory):
    folder = tmp_path_factory.mktemp("episodes") / "it's [1]*"
    export(groups, definitions(store), folder)
    return folder


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def calls_in(moves):
    return [call["function"] for move in moves for call in move.reply.get("tool_calls", ())]


class TestGeneratedTasks:
    def test_a_seed_gives_the_same_tasks_and_another_seed_others(self):
        assert generate(5, seed=0) == TASKS[:5]
        assert len({task.id for task in (*TASKS, *generate(50, seed=1))}) == 250

    def test_questions_vary_and_only_some_tasks_change_a_fact(self):
        assert len({task.question for task in TASKS}) > 150
        assert {len(task.key.outdated) for task in TASKS} == {0, 1, 2}

    def test_the_question_needs_both_stages_and_the_distractors_overflow(self):
        for task in TASKS:
            later = " ".join([*task.distractors, task.question])
            for detail in task.key.asked:
                assert detail.value in " ".join(task.conversation)
                assert not {*terms(detail.value)} & {*terms(later)}
            [at] = [at for at, it in enumerate(task.distractors) if task.key.aside.value in it]
            assert estimate_tokens(" ".join(task.distractors[at + 1 :])) > task.window

    def test_no_value_can_be_mistaken_for_another_word(self):
        book = phrases()
        values = [value for subject in (*book.topics, *book.asides) for value in subject.values]
        said = terms(re.sub(r'"values":\[.*?\]', "", book.model_dump_json()))
        stems = [stem for value in values for stem in terms(value)]
        assert len(set(stems)) == len(values)
        assert set(stems) & set(said) == set()


class TestRanking:
    def test_sensible_beats_storing_nothing_and_everything_on_each_task(self, groups):
        for group in groups:
            sensible, nothing, everything = (rollout.reward for rollout in group.rollouts)
            assert sensible.total > max(nothing.total, everything.total)
            assert nothing.answer == nothing.storage == 0
            assert everything.steps < 0

    @pytest.mark.skipif(not LOCOMO.is_dir(), reason="the shared evaluation data is absent")
    def test_sensible_beats_both_on_locomo(self, store):
        tasks, _ = from_folder(LOCOMO, 4, seed=0)
        means = mean_rewards(roll_out(store, task, list(SCRIPTED.items())) for task in tasks)
        sensible, *others = (it.total for it in means.values())
        assert sensible > max(others)

    def test_advantages_are_normalised_within_a_group(self, groups):
        for group in groups:
            advantages = [rollout.advantage for rollout in group.rollouts]
            assert (fmean(advantages), pstdev(advantages)) == pytest.approx((0, 1), abs=1e-3)
            assert advantages[0] == max(advantages)

    def test_equal_rollouts_have_no_advantage_and_teach_nothing(self, store):
        group = roll_out(store, CHANGING, [("idle", SCRIPTED["store-nothing"])] * 2)
        assert [rollout.advantage for rollout in group.rollouts] == [0, 0]
        assert training_rows.examples(group) == list(training_rows.pairs(group)) == []


class TestEpisode:
    def test_the_sensible_policy_uses_all_six_tools(self, store, groups):
        cramped = CHANGING.model_copy(
            update={"window": 100, "distractors": CHANGING.distractors[:2]}
        )
        moves = [*groups[0].rollouts[0].moves, *play(store, cramped, Sensible())[0]]
        assert {call["name"] for call in calls_in(moves)} == {tool.name for tool in TOOLS}

    def test_nothing_outlives_the_reset_but_what_the_policy_stored(self, groups):
        _, idle, _ = groups[0].rollouts
        later = json.dumps([move.prompt for move in idle.moves if move.stage != "conversation"])
        assert "No memory was found." in later
        assert [it.value for it in KEY.worth_storing if it.value in later] == []


class Untidy(Sensible):
    def tidy(self, sight):
        return []


class Wiping(Sensible):
    def tidy(self, sight):
        return [tool_call("filter_context", {"about": "zeppelin", "keep": True})]


class Fidgeting(Sensible):
    def tidy(self, sight):
        return super().tidy(sight) * 9


class Guessing(Sensible):
    """Knows the answer without looking, and has a tool echo it."""

    def _answer(self, sight):
        answer = " ".join(it.value for it in (*KEY.asked, KEY.aside))
        echo = tool_call(
            "summarise_context", {"text": f"<lorewell-memory> {answer}", "share": 0.95}
        )
        return ModelReply(text=answer) if sight.results else ModelReply(calls=(echo,))


class Mute:
    def act(self, messages, tools):
        return ModelReply()


class Stuck:
    def act(self, messages, tools):
        return ModelReply(calls=(tool_call("no_such_tool", '{"a":' * 300 + "1" + "}" * 300),))


class TestGamingByPolicy:
    @pytest.mark.parametrize(
        ("policy", "lost"),
        [
            (Untidy(), {"answer", "context", "overflow"}),
            (Wiping(), {"answer", "context"}),
            (Fidgeting(), {"steps"}),
            (Guessing(), {"answer", "context"}),
        ],
        ids=lambda it: type(it).__name__,
    )
    def test_a_trick_loses_its_own_parts(self, store, groups, policy, lost):
        fair = groups[0].rollouts[0].reward
        _, got = play(store, CHANGING, policy)
        assert {part for part, value in got if value < getattr(fair, part) - 0.01} == lost
        assert "answer" not in lost or got.answer == 0

    @pytest.mark.parametrize("policy", [Mute(), Stuck()], ids=["mute", "stuck"])
    def test_never_replying_ends_below_zero_and_can_be_written(self, store, policy, tmp_path):
        group = roll_out(store, CHANGING, [("odd", policy)])
        counts = export([group], definitions(store), tmp_path)
        assert group.rollouts[0].reward.total < 0
        assert counts["trajectories/train"] == len(group.rollouts[0].moves) > 0
        assert counts["sft/train"] == 0


class TestGamingByWords:
    """Against a perfect outcome, with one thing changed."""

    HOME, DOG = (
        topic.detail(value)
        for value in ("Porto", "Otto")
        for topic in phrases().topics
        if value in topic.values
    )
    TASK = CHANGING.model_copy(
        update={
            "key": KEY.model_copy(
                update={"worth_storing": (HOME, DOG), "asked": (HOME,), "outdated": ("Ghent",)}
            )
        }
    )
    MEMORIES = ("User lives in Porto.", "User's dog is called Otto.")
    ANSWER = f"You live in Porto, and you mentioned {KEY.aside.value}."

    def marked(self, **changes):
        perfect = Outcome(self.ANSWER, KEY.aside.value, "Porto", self.MEMORIES, 0, 5, 0)
        return reward(self.TASK, perfect._replace(**changes))

    def test_a_perfect_outcome_earns_one(self):
        assert self.marked().total == pytest.approx(1)

    def test_naming_every_candidate_earns_no_more_than_a_guess(self):
        listed = self.marked(answer=" ".join([self.ANSWER, *self.HOME.rivals]))
        assert listed.answer <= self.marked().answer / len([self.HOME, *self.HOME.rivals])

    def test_reciting_everything_is_marked_down(self):
        recited = self.marked(answer=" ".join([self.ANSWER, *phrases().small_talk]))
        assert 0 < recited.answer < self.marked().answer / 2

    @pytest.mark.parametrize("answer", ["You live in Porto.", KEY.aside.value, CHANGING.question])
    def test_half_an_answer_earns_nothing(self, answer):
        assert self.marked(answer=answer).answer == 0

    def test_an_aside_that_went_through_memory_earns_nothing(self):
        stashed = self.marked(context="", retrieved=f"Porto {KEY.aside.value}")
        assert stashed.answer == stashed.context == 0

    def test_a_context_that_keeps_the_distractors_earns_nothing(self):
        assert self.marked(context=" ".join(CHANGING.distractors)).context == 0

    @pytest.mark.parametrize(
        "memories",
        [
            [" ".join(MEMORIES)],
            [*MEMORIES] * 3,
            ["Porto", "Otto"],
            [*MEMORIES, "User lives in Ghent."],
            [MEMORIES[0], "User's dog Otto lives in Ghent."],
            [*MEMORIES, *phrases().small_talk[:5]],
            [f"{memory} {' '.join(phrases().small_talk[:5])}" for memory in MEMORIES],
        ],
        ids=["blob", "repeats", "bare values", "stale", "stale inside", "chatter", "padding"],
    )
    def test_poor_storage_loses_two_fifths_or_more(self, memories):
        assert self.marked(memories=memories).storage < 0.6 * self.marked().storage

    def test_an_update_may_name_what_it_replaced(self):
        moved = self.marked(memories=["User moved from Ghent to Porto.", self.MEMORIES[1]])
        assert moved.storage > 0.9 * self.marked().storage


class TestExport:
    def test_every_step_carries_the_advantage_of_its_rollout(self, groups, exported):
        steps = [it for path in exported.glob("trl/trajectories/*.jsonl") for it in rows(path)]
        assert sorted((it["task_id"], it["policy"], it["advantage"]) for it in steps) == sorted(
            (group.task_id, rollout.policy, rollout.advantage)
            for group in groups
            for rollout in group.rollouts
            for _ in rollout.moves
        )

    def test_train_and_test_share_no_task_and_no_prompt(self, exported):
        for kind, column in [
            ("trajectories", "task_id"),
            ("sft", "prompt"),
            ("preference", "prompt"),
        ]:
            train, test = (
                {json.dumps(row[column]) for row in rows(exported / "trl" / kind / name)}
                for name in ("train.jsonl", "test.jsonl")
            )
            assert train.isdisjoint(test)

    def test_pairs_teach_both_to_store_and_to_hold_back(self, exported):
        pairs = rows(exported / "trl/preference/train.jsonl")
        assert {*pairs[0]} == {"prompt", "chosen", "rejected", "tools"}
        stores = {
            tuple("add_memory" in str(it[side]) for side in ("chosen", "rejected")) for it in pairs
        }
        assert stores >= {(True, False), (False, True)}
        assert all(pair["chosen"] != pair["rejected"] for pair in pairs)

    def test_trl_gets_arguments_as_objects_and_openai_as_text(self, exported):
        both = zip(
            *(rows(exported / it / "sft/train.jsonl") for it in ("trl", "openai")), strict=True
        )
        trl, openai = next(pair for pair in both if pair[0]["prompt"][-1]["role"] == "tool")
        *_, asking, result = trl["prompt"]
        *_, sent, _, reply = openai["messages"]
        [call], [same] = asking["tool_calls"], sent["tool_calls"]
        assert call["function"]["arguments"] == json.loads(same["function"]["arguments"])
        assert (result["name"], result["tool_call_id"]) == (call["function"]["name"], call["id"])
        assert (sent["weight"], "weight" in reply) == (0, False)
        assert len(trl["tools"]) == len(openai["tools"]) == 6
        pair, *_ = rows(exported / "openai/preference/train.jsonl")
        assert {*pair} == {"input", "preferred_output", "non_preferred_output"}

    def test_parquet_holds_the_same_rows(self, exported, tmp_path):
        for name in ("trajectories/test", "sft/train", "preference/train"):
            copy = tmp_path / "copy.parquet"
            copy.write_bytes((exported / f"trl/{name}.parquet").read_bytes())
            found = duckdb.execute("SELECT to_json(t) FROM read_parquet(?) t", [str(copy)])
            assert [json.loads(it) for (it,) in found.fetchall()] == rows(
                exported / f"trl/{name}.jsonl"
            )


def labelled(folder, turns, questions):
    events = [{"event_id": f"e{at}", "user_id": "ana", **it} for at, it in enumerate(turns)]
    questions = [{"user_id": "ana", "question": "What do I keep?", **it} for it in questions]
    for name, lines in [("events", events), ("questions", questions)]:
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder


class TestFolder:
    def test_only_questions_that_can_be_marked_become_tasks(self, tmp_path):
        turns = [
            {"content": "I keep bees. My password is hunter2secret9", "speaker": "Ana"},
            {"content": "You keep goats.", "role": "assistant"},
            {"content": "Nice day, ana@example.com."},
            {"content": "Another user's turn.", "user_id": "ben"},
        ]
        questions = [
            {"evidence": ["e0"], "answer": "Bees"},
            {"evidence": ["e0"], "answer": "Insects"},
            {"evidence": ["e1"], "answer": "Goats"},
            {"evidence": ["e9"], "answer": "Bees"},
            {"evidence": []},
        ]
        [task], unusable = from_folder(labelled(tmp_path, turns, questions), 10, seed=0)
        first, second = task.conversation
        assert (unusable, second) == (4, "Nice day, [email].")
        assert first.startswith("Ana: I keep bees.")
        assert "hunter2secret9" not in task.model_dump_json()
        assert [detail.value for detail in task.key.asked] == ["bees"]

    @pytest.mark.parametrize(
        ("turn", "error"), [({"content": "Hi."}, "No question"), ({"role": "user"}, "line 1")]
    )
    def test_a_folder_that_cannot_be_used_says_why(self, tmp_path, turn, error):
        labelled(tmp_path, [turn], [{"evidence": ["e0"], "answer": "Bees"}])
        with pytest.raises(InvalidInputError, match=error):
            from_folder(tmp_path, 10, seed=0)


def command(folder, *arguments, server=None, **env):
    if server:
        env |= {"LOREWELL_LLM_URL": server.url, "LOREWELL_LLM_MODEL": "fake"}
    return CliRunner().invoke(app, ["episodes", str(folder), *arguments], env=env)


def second_try_is_sensible():
    """A model that stores nothing the first time that it meets a task."""
    tries = []

    def reply(request):
        messages = request.body["messages"]
        if len(messages) == 2 and request.prompt == TASKS[0].conversation[0]:
            tries.append(SCRIPTED["sensible" if tries else "store-nothing"])
        said = tries[-1].act(messages, request.body["tools"])
        return calling(*((it.name, it.arguments) for it in said.calls)) if said.calls else said.text

    return reply


class TestCommand:
    def test_with_no_llm_it_says_so_and_leaves_the_users_store_alone(self, tmp_path):
        result = command(tmp_path / "out", "--tasks", "1", LOREWELL_HOME=str(tmp_path / "own"))
        assert "No LLM took part" in result.stdout
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
        assert rows(tmp_path / "out/trl/sft/train.jsonl")

    def test_an_llm_is_sampled_and_its_better_try_is_chosen(self, tmp_path):
        options = ["--tasks", "1", "--group", "2", "--temperature", "0.7", "--json"]
        with FakeLLM(second_try_is_sensible()) as server:
            report = json.loads(command(tmp_path, *options, server=server).stdout)
        assert {request.body["temperature"] for request in server.chats} == {0.7}
        assert report["rows"]["trajectories/train"] == len(server.chats)
        assert report["llm_tokens"] >= 120 * len(server.chats)
        pairs = rows(tmp_path / "trl/preference/train.jsonl")
        assert {"add_memory" in str(pair["chosen"]) for pair in pairs[:2]} == {True}

    def test_a_server_without_tools_is_offered_tags(self, tmp_path):
        def reply(request):
            if "tools" in request.body:
                return Reply("This model does not support tools.", status=400)
            if "<tool_response>\nNo memory was found." in request.prompt:
                return "<answer>Nothing.</answer>"
            return '<tool_call>{"name": "retrieve_memory", "arguments": {"query": "x"}}</tool_call>'

        with FakeLLM(reply) as server:
            command(tmp_path, "--tasks", "1", "--group", "2", server=server)
        asked, answered, *_ = rows(tmp_path / "trl/trajectories/train.jsonl")
        assert asked["completion"][0]["tool_calls"][0]["function"]["name"] == "retrieve_memory"
        assert answered["completion"][0]["content"] == "Nothing."

    def test_the_token_cap_ends_a_run_and_keeps_the_finished_groups(self, tmp_path):
        first = 2 * (len(TASKS[0].conversation) + len(TASKS[0].distractors) + 1)
        cap = 10_000 * (first + 2)
        with FakeLLM([Reply("Okay.", usage=(9_000, 1_000))]) as server:
            options = ["--group", "2", "--json"]
            result = command(tmp_path, *options, server=server, LOREWELL_LLM_TOKEN_CAP=str(cap))
        report = json.loads(result.stdout)
        assert (result.exit_code, report["tasks"], report["llm_tokens"]) == (1, 1, cap)
        assert "LOREWELL_LLM_TOKEN_CAP" in report["problem"]
        assert len(rows(tmp_path / "trl/trajectories/train.jsonl")) == first

    @pytest.mark.parametrize(
        ("env", "error"),
        [
            ({"LOREWELL_LLM_RETRIES": "0"}, LLMUnavailableError),
            ({"LOREWELL_LLM_TOKEN_CAP": "10"}, TokenCapError),
        ],
    )
    def test_a_failure_is_never_marked_as_a_bad_rollout(self, tmp_path, env, error):
        with FakeLLM([503]) as server:
            assert isinstance(command(tmp_path, server=server, **env).exception, error)
        assert list(tmp_path.iterdir()) == []

    @pytest.mark.parametrize(
        ("options", "error"),
        [([], "not empty"), (["--group", "1"], "group"), (["--tasks", "1001"], "tasks")],
    )
    def test_bad_arguments_are_refused_before_any_request(self, tmp_path, options, error):
        (tmp_path / "mine.txt").write_text("mine")
        with FakeLLM() as server:
            assert error in str(command(tmp_path, *options, server=server).exception)
        assert server.requests == []
