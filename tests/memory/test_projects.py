"""`project`: each workspace has its own memories, and what is true of the person holds in all."""

import openai
import pytest

from lorewell import InvalidInputError
from lorewell.agent import Toolbox, wrap
from lorewell.core.nightly.review import Review
from lorewell.schemas.events.event import Scope

from support.fake_llm import FakeLLM
from support.feedback import Product
from support.talk import about, at, only, said, texts

DEPLOY = "Where do we deploy?"
TALK = [
    said("2025-01-10T09:00", "My name is Ana and we deploy to Heroku.", project="shop"),
    said("2025-01-10T09:01", "My manager is Tom.", project="shop"),
    said("2025-01-10T09:02", "Always indent with tabs.", project="shop"),
    said("2025-01-10T09:03", "I'm allergic to sesame. We now deploy to Fly.io.", project="blog"),
    said("2025-01-10T09:04", "My manager is Priya.", project="blog"),
    said("2025-01-10T09:05", "From now on, always indent with spaces.", project="blog"),
]
OWN = {"shop": ["Heroku", "Tom", "tabs"], "blog": ["Fly.io", "Priya", "spaces"], "new": []}


def told(well, query=DEPLOY, **options):
    return "\n".join(it["content"] for it in well.prompt(query, user_id="u1", **options).messages)


def later_than_heroku(well):
    found = well.recall("Heroku", user_id="u1", kinds=["episode"], history=True)
    return only(item for item in found.items if "Heroku" in item.text).later


def check_apart(well):
    assert {fact.status for fact in well.facts(user_id="u1", history=True)} == {"active"}
    for project, own in OWN.items():
        facts = str(texts(well.facts(user_id="u1", project=project)))
        found = well.recall("What is known?", user_id="u1", k=50, project=project)
        for shown in (facts, told(well, project=project), f"{found} Ana sesame"):
            assert [word for word in (*OWN["shop"], *OWN["blog"]) if word in shown] == own
            assert all(word in shown for word in ("Ana", "sesame"))
            assert "superseded" not in shown


@pytest.mark.both_ways
@pytest.mark.parametrize("order", [1, -1])
def test_projects_stay_apart_and_the_person_is_known_in_all(well, order):
    for event in TALK[::order]:
        well.ingest([event])
    check_apart(well)
    assert not well.nightly(at("2025-01-11")).held
    well.backfill(user_id="u1")
    check_apart(well)
    summaries = well.summaries(user_id="u1")
    assert {summary.project for summary in summaries} == {"shop", "blog", None}


def test_without_projects_the_same_words_do_update_each_other(well):
    well.ingest(event | {"project": None} for event in TALK)
    assert about("Tom", well, history=True).status == "superseded"
    assert "Fly.io" in str(later_than_heroku(well))


def test_call_with_no_project_sees_all_labelled_and_none_as_an_update(well):
    well.ingest(TALK)
    shown = told(well)
    assert "[2025-01-10, project shop] User: My name is Ana and we deploy to Heroku." in shown
    assert "[2025-01-10, project blog] User told the assistant:" in shown
    assert "[2025-01-10] User is allergic to sesame." in shown
    assert "project" not in told(well, project="shop")
    assert later_than_heroku(well) == ()


def test_update_within_a_project_holds_there_and_one_of_the_person_everywhere(well):
    well.ingest(
        [
            said("2025-01-09", "I live in Porto.", project="shop"),
            *TALK,
            said("2025-02-01", "My manager is Omar.", project="shop"),
            said("2025-02-02", "I moved to Ghent. The ZEBRA build is red.", project="blog"),
        ]
    )
    history = well.facts(user_id="u1", history=True)
    assert {it.object for it in history if it.status == "superseded"} == {"Porto", "Tom"}
    shown = told(well, "Where do I live?", project="shop")
    assert "Ghent" in shown
    assert "ZEBRA" not in shown


@pytest.mark.parametrize(
    ("text", "is_personal"),
    [
        ("I'm vegetarian.", True),
        ("Our daughter is called Mia.", True),
        ("We use Redis and I love sushi.", True),
        ("We prefer small pull requests.", False),
        ("I prefer tabs over spaces in this repo.", False),
        ("i'm ana, allergic to shellfish, we deploy to Heroku", False),
        ("We are based in Berlin.", False),
        ("Our service is called Atlas.", False),
        ("I love the Beatles.", True),
        ("I like tea in the morning.", True),
        ("I'm learning Spanish.", True),
        ("I drive a Saab.", True),
        ("I don't smoke.", True),
        ("I don't eat pork.", True),
        ("I play the violin.", True),
        ("I ride a bike.", True),
        ("I use Celery.", False),
        ("I have a staging server.", False),
        ("I drink coffee while the ZEBRA build runs.", False),
        ("I like the new checkout design.", False),
        ("I prefer the ZEBRA schema.", False),
        ("I'm worried about the ZEBRA launch.", False),
        ("I work on the ZEBRA billing service.", False),
        ("I'm responsible for ZEBRA billing.", False),
        ("I'm a maintainer of Shop.", False),
        ("I'm the maintainer of ZEBRA.", False),
    ],
)
def test_only_what_is_said_of_the_person_leaves_its_project(well, text, is_personal):
    well.ingest([said("2025-01-10", text, project="shop")])
    assert well.facts(user_id="u1", project="shop")
    elsewhere = str(texts(well.facts(user_id="u1", project="blog")))
    assert (text.split()[-1] in elsewhere) == is_personal
    assert "Redis" not in elsewhere


@pytest.mark.parametrize(
    ("first", "project", "later", "is_ended"),
    [
        ("I drive a Saab.", "shop", "I sold my Saab.", True),
        ("I have a Saab.", None, "I sold my Saab.", True),
        ("I smoke.", "shop", "I quit smoking.", True),
        ("I use Postgres.", None, "I don't use Postgres any more.", False),
    ],
)
def test_change_of_life_in_one_project_holds_in_all(well, first, project, later, is_ended):
    well.ingest([said("2025-01-10", first, project=project)])
    old = only(well.facts(user_id="u1", project="new"))
    well.ingest([said("2025-06-10", later, project="blog")])
    assert (old.text not in texts(well.facts(user_id="u1", project="new"))) == is_ended


def test_same_words_in_two_projects_are_two_memories(well):
    for project in ("shop", " blog "):
        event = {"user_id": "u1", "content": "We use Postgres.", "project": project}
        assert well.ingest([event]).accepted == 1
    well.nightly()
    assert {fact.project for fact in well.facts(user_id="u1")} == {"shop", "blog"}
    well.ingest([{"user_id": "u1", "content": "Forget that we use Postgres.", "project": "shop"}])
    assert only(well.facts(user_id="u1")).project == "blog"
    with pytest.raises(InvalidInputError, match="project"):
        well.recall("Postgres", user_id="u1", project=" ")


def test_answer_is_not_read_with_the_question_of_another_project(well):
    well.ingest(
        [
            said("2025-01-10T09:00", "Which database do you use?", "assistant", project="shop"),
            said("2025-01-10T09:01", "What is your name?", "assistant", project="blog"),
            said("2025-01-10T09:02", "Postgres", project="shop"),
        ]
    )
    assert "Which database do you use? / User: Postgres" in told(well, "Which database?")
    assert "Postgres" not in told(well, "What is my name?", project="blog")


def test_correction_and_lesson_stay_in_the_project_of_their_reply(well):
    product = Product(well, past=())
    well.ingest(TALK)
    well.correct(about("Priya", well).id, "My manager is Omar.", user_id="u1")
    found = product.recall("Who is my manager?", project="shop")
    product.judge(found.id, "correction", "No, my manager is Kim.")
    found = product.recall("How do I export the invoices?", project="shop")
    product.judge(found.id, "correction", "The export needs the ZEBRA flag to be set first.")
    well.flywheel()
    managers = {f.project: f.object for f in well.facts(user_id="u1") if f.predicate == "manager"}
    assert managers == {"shop": "Kim", "blog": "Omar"}
    assert "ZEBRA" in told(well, "How do I export the invoices?", project="shop")
    assert "ZEBRA" not in told(well, "How do I export the invoices?", project="blog")


def test_file_names_the_project_in_a_column(well, tmp_path):
    (tmp_path / "talk.csv").write_text("user_id,Project,ticket,content\nu1,7,12,We use Postgres.\n")
    well.ingest_file(tmp_path / "talk.csv")
    assert only(well.facts(user_id="u1", where={"ticket": 12, "project": 7})).project == "7"


def test_tools_find_add_and_change_only_within_their_project(well):
    well.ingest(TALK)
    tools = Toolbox(well, user_id="u1", project="shop")
    found = tools.call("retrieve_memory", {"query": DEPLOY}).text
    assert ("Heroku" in found, "Fly.io" in found) == (True, False)
    assert tools.call("add_memory", {"text": "We use Postgres."}).changed
    assert about("Postgres", well).project == "shop"
    assert tools.call("delete_memory", {"memory_id": about("Priya", well).id}).status == "refused"
    narrow = Toolbox(well, user_id="u1", where={"category": "health"})
    assert "Heroku" not in narrow.call("retrieve_memory", {"query": DEPLOY}).text


def test_wrapped_client_labels_its_events_and_narrows_its_memories(well):
    well.ingest(TALK)
    messages = [{"role": "user", "content": DEPLOY}]
    with FakeLLM(lambda _: "To the usual place.") as server:
        client = openai.OpenAI(base_url=server.url, api_key="none", max_retries=0)
        options = {"user_id": "u1", "project": "shop", "metadata": {"ticket": "T-1"}}
        wrapped = wrap(client, well, where={"category": {"ne": "health"}}, timeout=120, **options)
        wrapped.chat.completions.create(model="fake", messages=messages)
        with pytest.raises(InvalidInputError, match="operators"):
            wrap(client, well, where={"ticket": {"like": "T"}})
    sent = str(only(server.requests).body)
    assert [word for word in ("Heroku", "Fly.io", "sesame") if word in sent] == ["Heroku"]
    items = well.recall("deploy to the usual place", user_id="u1", where={"ticket": "T-1"}).items
    assert {(it.text, it.project) for it in items} == {
        (DEPLOY, "shop"),
        ("To the usual place.", "shop"),
    }


def test_answer_to_an_erased_question_does_not_answer_an_earlier_one(well):
    talk = [
        said("2025-01-10T09:00", "Which editor do you use?", "assistant", project="shop"),
        said("2025-01-10T09:01", "Which database do you use?", "assistant", project="shop"),
        said("2025-01-10T09:02", "The build is red.", project="blog"),
        said("2025-01-10T09:03", "Postgres", project="shop"),
    ]
    well.ingest(talk)
    well.erase(user_id="u1", event_id=talk[1]["event_id"])
    assert "] User: Postgres" in told(well, "Do we use Postgres?", project="shop")


@pytest.mark.parametrize(("projects", "edits"), [(("shop", "shop"), 1), (("shop", "blog"), 0)])
def test_llm_can_neither_outdate_nor_merge_across_projects(well, projects, edits):
    talk = [("2025-01-10", "We use Postgres."), ("2025-01-11", "We use Redis.")]
    well.ingest(said(*turn, project=name) for turn, name in zip(talk, projects, strict=True))
    claims = well._services.store.user(Scope(user_id="u1")).claims()
    review = Review(well.facts(user_id="u1"), {claim.id: claim for claim in claims})
    outdated = {"outdated": [{"old": "f1", "later": "f2"}], "same": []}
    same = {"outdated": [], "same": [{"one": "f1", "other": "f2"}]}
    assert [len(review.edits(it, at("2025-02-01"))) for it in (outdated, same)] == [edits] * 2
