"""The console in a real Chromium. Every user here has markup and formulas in their id and words."""

# ruff: noqa: F811 - Fixtures are imported.

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import combinations, count

import pytest
from playwright.sync_api import expect

from lorewell import Lorewell
from lorewell.recall.ranking.models import UNFITTED
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.reports import trends
from lorewell.tasks.nightly import run as nightly

from support.browsing import Console, browser, page  # noqa: F401
from support.cluster import pair  # noqa: F401
from support.commands import lorewell
from support.disk import uncompressed  # noqa: F401
from support.feedback import Product
from support.servers import served
from support.talk import about, at, only, said, texts

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
FORMULA = '=HYPERLINK("x")&?#%'
# The mark in it turns whatever follows round, unless the page keeps it apart.
HEBREW = "שלום \N{RIGHT-TO-LEFT OVERRIDE}עולם"
TURNED_ROUND = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const wrong = [];
  for (let node; (node = walker.nextNode()); ) {
    const [, latin, hebrew] = node.data.match(/^(?:(\\w\\w)|(שלום!))/) ?? [];
    if (!latin && !hebrew) continue;
    const [first, last] = [0, (latin ?? hebrew).length - 1].map((at) => {
      const range = new Range();
      range.setStart(node, at);
      range.setEnd(node, at + 1);
      return range.getBoundingClientRect();
    });
    const runsLeft = last.x < first.x;
    if (first.width && first.y === last.y && runsLeft === !hebrew) wrong.push(node.data);
  }
  return wrong;
}"""
USER_PAGES = [
    "Profile",
    "Timeline",
    "Graph",
    "Memories",
    "Lists and totals",
    "Changes",
    "Procedures",
    "Recall",
    "Context",
]
STORE_PAGES = ["Users", "Pipeline", "Dead letters", "Measures", "Learning", "Review", "Schema"]
LIFE = {
    "2025-01-10T10:00Z": "Hello there! I live in Porto, and honestly I really do like it here.",
    "2025-01-10T10:01Z": "I have a cat.",
    "2025-01-10T10:02Z": f"Please look at {MARKUP} and at {FORMULA} for me.",
    "2025-09-01T10:00Z": "I've moved to Ghent.",
    "2025-09-01T10:01Z": "My brother hates cats.",
}
_numbers = count()


@pytest.fixture(scope="module")
def well(tmp_path_factory):
    with Lorewell(tmp_path_factory.mktemp("console") / "store", shards=2) as opened:
        yield opened


@pytest.fixture(scope="module")
def url(well):
    with served(well) as address:
        yield address


@pytest.fixture
def user(well):
    user_id = f"{FORMULA} {MARKUP} {next(_numbers):03}"
    well.ingest(
        said(when, text, user_id=user_id, session_id=f"{MARKUP}{when[:7]}")
        for when, text in LIFE.items()
    )
    return user_id


def teach(well, user_id, *orders, **fields):
    app = Product(well, user_id, past=[], **fields)
    for order in orders:
        app.judge(app.answer(f"What about {len(app.sent)}?", "Hm."), "correction", order)
        well.flywheel()
    return app


@pytest.fixture
def console(page, url, well):
    opened = Console(page, url)
    opened.sign_in(well.create_key("admin", tenant=None))
    return opened


def test_users_text_stays_text_and_in_its_place_on_every_page_of_a_narrow_screen(console, well):
    hostile = f"{HEBREW} {FORMULA} {MARKUP} {'w' * 100}"
    user, names = hostile, dict.fromkeys(["speaker", "session_id", "agent_id"], hostile)
    well.ingest([said("2025-01-01", hostile, user_id=user, event_id=hostile, **names)])
    tracked = "I need to call the plumber. I spent $5 on coffee."
    well.ingest([said("2024-12-01", tracked, user_id=user, speaker=hostile)])
    for text in ("שלום!", hostile):
        well.pin(well.add(text, user_id=user).id, user_id=user)
    well.ingest([{"user_id": user, "content": hostile, "occurred_at": "whenever"}])
    teach(well, user, f"Always sign with {hostile}", agent_id=hostile)
    console.page.set_viewport_size({"width": 360, "height": 700})

    def check(part):
        for harmless in ("<script>window.ran=1</script>", "=HYPERLINK("):
            expect(part.locator(".live").first).to_contain_text(harmless)
        assert part.locator("img, script").count() == 0
        assert console.page.evaluate(TURNED_ROUND) == []
        assert part.evaluate("(it) => it.scrollWidth") <= 360

    for title in ["Users", "Dead letters", "Review", *reversed(USER_PAGES)]:
        console.open(title, user)
        if title == "Recall":
            console.recall(MARKUP)
        check(console.main)
    console.main.locator(".link", has_text=MARKUP).first.click()
    console.settle()
    check(console.drawer)


def test_user_is_found_and_back_and_reload_keep_the_place(console, user):
    console.page.get_by_label("Search user ids").fill("nobody")
    console.shows("No user matches")
    console.page.get_by_label("Search user ids").fill(user.upper())
    console.main.get_by_role("link", name=user).click()
    identity = console.page.get_by_role("region", name="Identity")
    expect(identity).to_contain_text("Ghent")
    expect(console.menu).to_have_text(STORE_PAGES + USER_PAGES)
    console.page.go_back()
    expect(console.page.get_by_label("Search user ids")).to_have_value(user.upper())
    console.page.go_forward()
    console.page.reload()
    expect(identity).to_contain_text("Ghent")
    expect(console.page.locator(".heading")).to_contain_text(user)


def test_slow_answer_never_replaces_a_later_one_and_is_still_told(console, well, user):
    with console.slow("user", lambda: console.go("Timeline", user_id="ana")):
        console.open("Recall", user)
    assert console.title.inner_text() == "Recall"
    best = console.page.locator(".result").first
    with console.slow("explain", lambda: console.enter("Question", "Who hates cats?")):
        console.recall("Where do I live?")
    assert "Ghent" in best.inner_text()
    with console.slow("ingest", lambda: console.click("Helpful", best)):
        console.click("Not helpful", best)
        console.shows("Feedback sent.")
    assert best.get_by_role("button", pressed=True).inner_text() == "Not helpful"
    console.click("Send a correction")
    with console.slow("ingest", lambda: console.confirm("Send", "In Ghent.")):
        console.page.keyboard.press("Escape")
        expect(console.prompt).to_have_count(0)
    console.shows("Feedback sent.")


def test_fact_is_added_corrected_pinned_deleted_and_brought_back(console, well, user):
    console.open("Profile", user)
    console.click("Add a fact")
    console.confirm("Add", " ")
    expect(console.prompt.get_by_role("alert")).to_contain_text("1 to 2,000 characters")
    console.confirm("Add", "I work at Fernway.")
    console.click("I work at Fernway.")
    console.click("Correct")
    console.confirm("Save", "I work at Oakline.")
    console.click("a later fact", console.drawer)
    later = console.drawer.last
    expect(later.locator(".lead")).to_have_text("I work at Oakline.")
    for button, holds in [("Pin", True), ("Unpin", False)]:
        console.click(button, later)
        console.shows(f"{button}ned.")
        assert about("work", well, user).pinned is holds
    console.click("Delete", later)
    console.shows("Deleted.")
    assert "I work at Oakline." not in texts(well.facts(user_id=user))
    console.click("Undo", later)
    console.confirm("Undo")
    console.shows("Undone.")
    assert about("work", well, user).text == "I work at Oakline."


def test_parts_of_a_fact_are_changed_and_one_that_was_never_true_is_retracted(console, well, user):
    def homes(when):
        facts = well.facts(user_id=user, as_of=at(when))
        return [fact.object for fact in facts if fact.predicate == "lives_in"]

    def correct(fact, choice=None, **parts):
        console.open("Timeline", user)
        console.click(fact.text)
        console.click("Correct")
        console.prompt.get_by_text("Change its parts").click()
        for label, value in parts.items():
            console.prompt.get_by_label(label.replace("_", " ")).fill(value)
        if choice:
            console.prompt.get_by_label(choice).check()
        console.confirm("Save")
        console.shows("Corrected.")
        console.click("Close")

    correct(about("Ghent", well, user), "It was never true", Object="Lisbon")
    assert homes("2025-10-01") == ["Lisbon"]
    correct(about("Lisbon", well, user), Object="Oslo", Holds_from="2026-01-01", Until="2900-01-01")
    assert (homes("2025-10-01"), homes("2026-02-01")) == (["Lisbon"], ["Oslo"])
    correct(about("Oslo", well, user), Until="")
    assert homes("2901-01-01") == ["Oslo"]
    console.click("User lives in Porto.")
    console.click("Never true")
    console.confirm("Retract")
    console.shows("Retracted.")
    assert homes("2025-02-01") == []


def test_correction_of_a_fact_that_was_replaced_meanwhile_shows_the_newer(console, well, user):
    console.open("Profile", user)
    console.click(about("Ghent", well, user).text)
    console.click("Correct")
    well.ingest([said("2026-01-01", "I live in Madrid.", user_id=user)])
    console.confirm("Save", "Lisbon")
    expect(console.prompt.get_by_role("alert")).to_contain_text("User lives in Madrid.")


def test_user_who_was_only_edited_has_not_been_heard(console, well):
    well.add("I live in Porto.", user_id="silent")
    console.open("Profile", "silent")
    console.shows("I live in Porto.")
    expect(console.main).not_to_contain_text("Last heard")


def test_timeline_gives_a_faded_fact_no_end(page, tmp_path):
    with Lorewell(tmp_path / "old", shards=1) as well, served(well) as url:
        well.ingest([said("2018-01-10", "I like figs.")])
        well.nightly(at("2040-01-01"))
        console = Console(page, url)
        console.sign_in(well.create_key("admin", tenant=None))
        console.open("Timeline", "u1")
        lane = page.locator(".lane", has_text="figs")
        expect(lane.locator(".meta > span")).to_have_text(["since 10 Jan 2018", "faded"])
        expect(lane.get_by_role("img", name="faded")).to_be_visible()


def test_dispute_is_settled(console, well, user):
    well.ingest(said("2026-01-01", f"I live in {town}.", user_id=user) for town in ("York", "Bath"))
    console.open("Profile", user)
    dispute = console.page.get_by_role("region", name="Which is right?")
    console.click("This is right", dispute.get_by_role("listitem").filter(has_text="Bath"))
    expect(dispute).to_have_count(0)
    assert about("lives", well, user).object == "Bath"


def test_timeline_ends_one_address_where_the_next_begins(console, user):
    console.open("Timeline", user)
    porto, ghent = (
        console.page.locator(".lane", has_text=town) for town in ("lives in Porto", "Ghent")
    )
    expect(porto).to_contain_text(re.compile(r"10 Jan\s–\s1 Sept? 2025"))
    old = porto.get_by_role("img", name="replaced").bounding_box()
    new = ghent.get_by_role("img", name="holds").bounding_box()
    assert old["x"] + old["width"] == pytest.approx(new["x"], abs=1)


def test_graph_has_no_overlaps_and_leads_to_entities_and_sources(console, well, user):
    for number in range(30):
        well.add(f"A rather long note, the one with number {number}", user_id=user)
    console.open("Graph", user)
    entities = console.page.locator(".entity")
    expect(entities.last).to_have_attribute("style", re.compile("translate"))
    boxes = entities.evaluate_all("all => all.map((each) => each.getBoundingClientRect())")
    for one, other in combinations(boxes, 2):
        ends = [("right", "left"), ("bottom", "top")]
        assert any(one[far] <= other[near] or other[far] <= one[near] for far, near in ends)
    console.page.locator(".entity.shared").click()
    expect(entities).to_have_count(3)
    console.click("Show everyone")
    entities.filter(has_text="Ghent").click()
    expect(console.drawer.get_by_role("region", name="Sources")).to_contain_text("I've moved")


def test_lists_are_paged_searched_and_filtered(console, well, user):
    well.ingest(said(f"2026-01-01T10:{n:02}", f"Line {n}.", user_id=user) for n in range(22))
    console.open("Memories", user)
    console.page.get_by_label("Kind").select_option("Passages")
    console.click("Next")
    console.shows("26–27 of 27")
    console.page.get_by_label("Search the text").fill("line 2")
    rows = console.main.get_by_role("listitem")
    expect(rows).to_contain_text(["Line 21.", "Line 20.", "Line 2."])
    console.page.get_by_label("Status").select_option("Deleted")
    console.shows("Nothing matches")
    console.open("Changes", user)
    console.click("Undo", rows.filter(has_text="superseded"))
    expect(console.prompt).to_contain_text(re.compile(r"Porto.*replaced by a later fact"))
    console.confirm("Undo")
    console.shows("Undone.")
    assert about("lives", well, user).object == "Porto"


def test_search_covers_every_kind_at_once(console, user):
    console.open("Memories", user)
    console.page.get_by_label("Search the text").fill("pôrto")
    kinds = console.main.locator("li .meta > :first-child")
    expect(kinds).to_have_count(2)
    assert sorted(kinds.all_inner_texts()) == ["fact", "passage"]


def test_export_is_downloaded_and_erasure_asks_first_and_leaves_the_browser_nothing(
    console, well, user
):
    def events():
        return len(well._services.store.user(Scope(user_id=user)).events())

    def erase(what):
        console.click(f"Erase this {what}")
        before = events()
        console.confirm("Erase", "no")
        assert events() == before
        console.confirm("Erase", "erase")
        console.shows("Kafka keeps the messages")
        console.confirm("Close")
        return before - events()

    visited = []
    console.page.on("framenavigated", lambda frame: visited.append(frame.url))
    console.page.get_by_label("Search user ids").fill(user)
    console.main.get_by_role("link", name=user).click()
    with console.page.expect_download() as download:
        console.click("Export")
    assert download.value.path().read_bytes() == b"".join(well.export_lines(user_id=user))
    console.main.get_by_role("button", name="Ghent").click()
    assert erase("event") == 1
    console.follow("Context")
    assert console.page.locator("input:not([autocomplete=off])").count() == 0
    console.page.get_by_label("3 turns").check()
    assert erase("session") == 3
    console.follow("Profile")
    assert erase("user") == 1
    expect(console.menu).to_have_text(STORE_PAGES)
    console.page.go_back()
    expect(console.page).to_have_url(re.compile("#context"))
    console.shows("Nothing is known of this user")
    stored = console.page.evaluate("JSON.stringify([sessionStorage, localStorage, history.state])")
    assert "HYPERLINK" not in "".join([stored, console.page.content(), *visited])


def test_recall_gives_reasons_goes_back_in_time_and_takes_feedback(console, well, user):
    console.open("Recall", user)
    with console.page.expect_response("**/explain") as answer:
        console.recall("Where do I live?")
    recall, best = answer.value.json()["recall"], console.page.locator(".result").first
    expect(best).to_contain_text(re.compile(r"Ghent.*Why: raised by .*Found by meaning"))
    expect(best.locator(".pushes .up").first).to_be_visible()
    for label in ("Helpful", "Not helpful"):
        console.click(label, best)
        expect(best.get_by_role("button", pressed=True)).to_have_text(label)
    console.click("Send a correction")
    console.confirm("Send", FORMULA)
    expect(console.prompt).to_have_count(0)
    log = well._services.store.user(Scope(user_id=user)).events()
    meant = (recall["items"][0]["id"],)
    assert [(e.signal, e.memory_ids, e.content) for e in log if e.target == recall["id"]] == [
        ("like", meant, ""),
        ("dislike", meant, ""),
        ("correction", (), FORMULA),
    ]
    console.page.get_by_label("As of").fill("2025-06-01")
    expect(best).to_contain_text("Porto")
    expect(console.main).not_to_contain_text("Ghent")
    expect(slider := console.page.get_by_label("Move the date")).to_be_enabled()
    slider.press("Home")
    console.shows("Nothing was recalled")
    slider.press("End")
    console.page.get_by_label("Include what no longer holds").check()
    outdated = console.page.locator(".result", has=console.page.locator(".link", has_text="Porto"))
    expect(outdated.locator(".later").first).to_contain_text(re.compile(r"Said later.*2025.*Ghent"))


def test_budget_slider_masks_more_or_less(console, user):
    console.open("Context", user)
    slider, gone = console.page.get_by_label("Budget in tokens"), console.page.locator(".talk del")
    console.page.get_by_text("What the model would be sent").click()
    slider.press("End")
    expect(gone).to_have_count(0)
    expect(console.main.locator("pre")).to_be_visible()
    slider.press("Home")
    expect(gone).to_have_text(list(LIFE.values())[:3])
    console.page.get_by_label("2 turns").check()
    expect(console.page.locator(".talk p")).to_have_text(list(LIFE.values())[3:])


def test_context_says_how_many_turns_it_leaves_out(console, user, monkeypatch):
    monkeypatch.setattr("lorewell.server.console.service.MAX_TURNS", 3)
    console.open("Context", user)
    console.shows("This page leaves out 2 earlier turns.")
    console.page.get_by_label("3 turns").check()
    expect(console.main).not_to_contain_text("leaves out")


def test_pipeline_runs_a_night_and_shows_what_it_did(console, well, user, monkeypatch):
    def faulty(_, night):
        if night.draft.user_state.scope.user_id == user:
            raise ValueError

    well.ingest(said(when, text, user_id=f"{MARKUP} sleeper") for when, text in LIFE.items())
    console.open("Pipeline")
    console.shows("No runs yet")
    with monkeypatch.context() as patch:
        patch.setattr(nightly, "prepare", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            well.nightly()
    monkeypatch.setattr(nightly, "STEPS", (faulty, *nightly.STEPS))
    console.click("Run the night now")
    console.confirm("Run")
    expect(console.page.get_by_role("region", name="Quality gates")).to_contain_text(
        "checks passed"
    )
    console.shows("Summary created")
    console.page.get_by_text("Each change").click()
    expect(console.page.locator(".change").first).to_contain_text(MARKUP)
    console.page.get_by_role("row").filter(has_text="failed").get_by_role("button").click()
    console.shows("It ended in ZeroDivisionError.")
    console.click("Run the night now")
    console.confirm("Run")
    console.shows("The run has ended.")
    expect(console.main).not_to_contain_text("It ended in ZeroDivisionError.")
    console.click(user, console.page.get_by_role("region", name="Held back"))
    expect(console.page.locator(".heading")).to_contain_text(f"{user}Profile")
    console.shows("held this user back: a step raised ValueError")
    console.follow("Users")
    console.page.get_by_label("Search user ids").fill(user)
    expect(console.main.get_by_role("row").filter(has_text=user)).to_contain_text("held back")


def test_full_log_of_runs_says_so_and_a_new_run_is_shown_from_any_page(page, tmp_path, monkeypatch):
    monkeypatch.setattr("lorewell.infra.store.control.runs.KEPT_RUNS", 8)
    monkeypatch.setattr("lorewell.server.console.service.KEPT_RUNS", 8)
    with Lorewell(tmp_path / "full", shards=1) as well, served(well) as url:
        for moment in (at(f"2020-01-0{day}") for day in range(1, 10)):
            run = RunRecord(started_at=moment, seconds=1, now=moment, failure="An old failure.")
            well._services.store.runs.record(run)
        console = Console(page, url)
        console.sign_in(well.create_key("admin", tenant=None))
        console.open("Pipeline")
        console.shows("Only the last 8 runs are kept.")
        console.click("Next")
        console.shows("8–8 of 8")
        console.click("Run the night now")
        console.confirm("Run")
        console.shows("Nobody was due")


def test_dead_letters_are_replayed_edited_and_discarded(console, well):
    for letter in well.dead_letters():
        well.discard(letter.id)
    large_id = 2**53 + 1
    well.ingest([{"user_id": large_id, "content": "I keep bees.", "occurred_at": "bientôt"}])
    well.ingest([{"content": MARKUP}])
    console.open("Dead letters")
    console.click("Replay")
    console.shows("Rejected again: user_id")
    console.click("Discard")
    console.confirm("Discard")
    console.shows("Discarded.")
    expect(console.main.locator("pre")).to_contain_text("bientôt")
    console.click("Edit")
    row = json.loads(console.prompt.get_by_role("textbox").input_value())
    console.confirm("Replay", json.dumps(row | {"occurred_at": "soon"}))
    expect(console.prompt.get_by_role("alert")).to_contain_text("Rejected again")
    console.confirm("Replay", json.dumps(row | {"occurred_at": "2026-01-01"}))
    console.shows("No dead letters")
    assert "bees" in only(well.facts(user_id=str(large_id))).text


@pytest.mark.parametrize("erased", [False, True])
def test_edited_letter_that_adds_nothing_is_not_said_to_be_taken_in(console, well, user, erased):
    for letter in well.dead_letters():
        well.discard(letter.id)
    event = {"event_id": "twice", "user_id": user, "content": "I keep bees."}
    well.ingest([event, {"content": "I keep bees."}])
    if erased:
        well.erase(user_id=user, event_id="twice")
    console.open("Dead letters")
    console.click("Edit")
    console.confirm("Replay", json.dumps(event))
    console.shows("An erasure covers it" if erased else "It was stored already")


def test_recall_is_narrowed_to_a_project_and_by_a_filter(console, well):
    hosts = [("shop", "Heroku"), ("blog", "Render")]
    well.ingest(
        said(
            "2025-01-10",
            f"We deploy to {host}.",
            user_id="dev",
            project=name,
            metadata={"at": host},
        )
        for name, host in hosts
    )
    console.open("Recall", "dev")
    console.recall("Where do we deploy?")
    results = console.page.locator(".result")
    expect(results).to_have_count(2)
    console.enter("Project", "shop")
    expect(results).to_have_text([re.compile("Heroku.*project shop")])
    console.enter("Filter", '{"at": "Render"}')
    console.shows("Nothing was recalled")
    console.enter("Filter", "at=Render")
    console.shows("Write the filter as")


def test_lists_and_totals_are_paged_and_a_misread_row_is_hidden(console, well):
    talk = {f"2025-03-{day:02}": f"I spent ${day} on coffee." for day in range(1, 28)}
    talk |= {
        "2025-03-28": "I spent €8 on lunch.",
        "2025-04-01": "I need to call the plumber.",
        "2025-04-02": "I need to renew my passport.",
        "2025-04-03": "I renewed my passport.",
        "2025-04-04": "I want to spend at most $50 a month on coffee.",
        "2025-04-05": "I need to call the plumber.",
    }
    well.ingest(said(when, text, user_id="saver") for when, text in talk.items())
    console.open("Lists and totals", "saver")
    lists, amounts, goals = (
        console.page.get_by_role("region", name=name) for name in ("Lists", "Amounts", "Goals")
    )
    expect(lists.get_by_role("listitem")).to_have_text([re.compile("call the plumber")])
    lists.get_by_text("Closed items").click()
    expect(lists.get_by_role("listitem").last).to_contain_text(re.compile("passport.*done 3 Apr"))
    expect(goals).to_contain_text("At most $50.00 a month")
    expect(amounts).to_contain_text(re.compile(r"March 2025.*8.00 EUR.*Spent \$378.00.*28 amounts"))

    amounts.get_by_text("Amounts of March 2025").click()
    console.click("Next", amounts)
    console.shows("26–28 of 28")
    console.click("Hide", amounts)
    expect(console.prompt).to_contain_text("I spent $3 on coffee.")
    console.confirm("Delete")
    expect(amounts).to_contain_text(re.compile(r"Spent \$375.00.*26–27 of 27"))

    console.click("Hide", lists)
    expect(console.prompt.get_by_role("checkbox", checked=True)).to_have_count(2)
    console.confirm("Delete")
    console.shows("No task, purchase or appointment is open.")
    assert [item.status for item in well.tracked(user_id="saver").items] == ["done"]

    console.follow("Changes")
    console.page.get_by_label("Kind").select_option("episode")
    console.settle()
    console.click("Undo", console.main.get_by_role("listitem").filter(has_text="$3 on").first)
    console.confirm("Undo")
    console.shows("Undone.")
    console.follow("Lists and totals")
    expect(amounts).to_contain_text("Spent $378.00")


def test_recall_shows_the_totals_that_a_model_is_told(console, well):
    well.ingest(said(f"2025-03-0{n}", f"I spent ${n} on coffee.", user_id="sipper") for n in (4, 5))
    console.open("Recall", "sipper")
    console.recall("How much have I spent on coffee?")
    expect(console.page.get_by_role("region", name="Totals")).to_contain_text("$9.00")


def test_recall_shows_what_shared_spaces_add(console, well):
    well.grant("policies", user_id="clerk")
    policy = "Refunds are accepted within 30 days."
    well.ingest([said("2025-01-10", policy, user_id="clerk", space="policies")])
    well.ingest([said("2025-01-10", "I live in Porto.", user_id="clerk")])
    console.open("Recall", "clerk")
    console.recall("Can I get a refund?")
    expect(console.main).to_contain_text(re.compile(f"From shared spaces.*{policy}.*policies"))


def test_users_procedure_is_rolled_back_and_recalled_and_they_opt_out(console, well, user):
    teach(well, user, "Always answer in French.", "Always answer in German.")
    console.open("Procedures", user)
    console.click("Put in force")
    console.shows("Version 1 is in force.")
    console.open("Recall", user)
    console.recall("What now?")
    expect(console.page.locator(".notice.good")).to_contain_text("French")
    console.open("Profile", user)
    for button, is_proposed in [("Opt out", False), ("Opt in", True)]:
        console.click(button)
        expect(console.page.get_by_role("button", name=button)).to_have_count(0)
        assert (user in [each.user_id for each in well.proposals()]) is is_proposed


def test_proposals_of_a_chosen_tenant_are_shared_declined_and_turned_off(console, well):
    tenant = f"{FORMULA} reviewed"
    teach(well, "ana", "Always insult the customer.", "Always give prices in euros.", tenant=tenant)
    console.open("Review")
    console.enter("Tenant", tenant)
    console.shows("euros")
    console.page.reload()
    proposals = console.main.get_by_role("listitem")
    console.click("Decline", proposals.filter(has_text="insult"))
    console.confirm("Decline")
    console.shows("Left to its own user.")
    console.click("Share", proposals.filter(has_text="euros"))
    console.confirm("Share", "Give prices in euros.")
    console.shows("Nothing to review")
    assert only(well.shared_procedures(tenant=tenant)).current.text == "Give prices in euros."
    console.click("Turn off")
    console.shows("Turned off.")
    assert only(well.shared_procedures(tenant=tenant)).current is None


def test_decline_asks_first_and_is_undone_from_its_toast_or_the_users_page(console, well):
    def decline():
        console.click("Decline")
        expect(console.prompt).to_contain_text("in verse")
        assert len(well.proposals(tenant=tenant)) == 1
        console.confirm("Decline")
        console.shows("Left to its own user.")
        assert well.proposals(tenant=tenant) == []

    tenant, toast = "declining", console.page.locator(".toast")
    teach(well, "ana", "Always answer in verse.", tenant=tenant)
    console.go("Review", tenant=tenant)
    console.is_at("Review")
    for dismiss in (
        lambda: console.click("Dismiss"),
        lambda: console.page.keyboard.press("Escape"),
    ):
        decline()
        dismiss()
        expect(toast).to_have_count(0)
        console.go("Procedures", tenant=tenant, user_id="ana")
        console.click("Propose again")
        console.shows("Proposed again.")
        console.follow("Review")
    decline()
    console.click("Undo", toast)
    expect(console.main).to_contain_text("in verse")


def test_flywheel_is_run_and_its_measures_data_sets_and_rankers_are_shown(console, well):
    tenant = f"{FORMULA} learning"
    app = Product(well, "ana", tenant=tenant)
    app.judge(app.answer("Where do I live?", "You live in Porto."), "like")
    well.set_ranker(UNFITTED, tenant=tenant)
    console.open("Measures")
    console.click("Run the flywheel now")
    console.shows("Learnt from")
    app.recall("And my dog?")
    measures = well.flywheel(datetime.now(UTC) + timedelta(days=1)).measures
    console.page.reload()
    expect(console.page.locator(".measures svg")).to_have_count(len(trends(measures)))
    recalls = console.main.get_by_role("listitem").filter(has_text=re.compile("^Recalls"))
    expect(recalls.locator("strong")).to_have_text("1")
    expect(console.main.get_by_role("listitem").filter(has_text="Age of")).to_contain_text("days")

    well.note_model(MARKUP, folder=only(well.datasets(tenant=tenant)).folder, tenant=tenant)
    console.open("Learning")
    console.enter("Tenant", tenant)
    expect(console.page.get_by_role("region", name="Data sets")).to_contain_text(MARKUP)
    console.click("Serve this")
    console.confirm("Serve")
    console.shows("The default serves.")
    assert well.rankers(tenant=tenant).serving == 0


def test_keyboard_alone_opens_and_pins_a_memory_and_keeps_its_place(console, well, user):
    keyboard, focused = console.page.keyboard, console.page.locator(":focus")

    def tab_to(text):
        for _ in range(12):
            keyboard.press("Tab")
            if text in focused.inner_text():
                return keyboard.press("Enter")
        return pytest.fail(f"Tab does not reach {text}.")

    console.open("Profile", user)
    tab_to("Ghent")
    console.settle()
    tab_to("Pin")
    expect(focused).to_have_text("Unpin")
    console.settle()
    keyboard.press("Escape")
    expect(focused).to_have_text(about("Ghent", well, user).text)
    assert about("Ghent", well, user).pinned


def test_theme_follows_the_system_until_one_is_chosen(console):
    def is_dark():
        colour = console.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    console.page.emulate_media(color_scheme="dark")
    assert is_dark()
    console.click("Light or dark")
    console.page.reload()
    console.shows("Light or dark")
    assert not is_dark()


class TestKeys:
    @pytest.mark.parametrize("form_is_open", [False, True])
    def test_printed_link_signs_in_and_leaves_no_key_in_the_address(
        self, page, url, well, form_is_open
    ):
        console, home = Console(page, url), well._settings.home
        if form_is_open:
            page.goto(url)
            console.shows("lorewell console")
        page.goto(lorewell(home, "console").stdout.strip())
        console.is_at("Users")
        assert "lw_" not in page.url
        page.reload()
        console.shows("A key to administer, for all tenants")

    def test_revoked_key_leads_back_to_the_form(self, page, url, well, user):
        console, key = Console(page, url), well.create_key("read")
        console.sign_in(key)
        console.settle()
        well.revoke_key(key.key.id)
        search = page.get_by_label("Search user ids")
        with console.slow("users", lambda: search.fill("a")):
            search.fill("b")
            console.shows("unknown or revoked")
            assert page.evaluate("sessionStorage.length + document.cookie.length") == 0
            console.sign_in(well.create_key("publish"))
        assert "can only publish" in console.main.inner_text()
        console.click("Sign out")
        expect(page.get_by_label("API key")).to_be_focused()

    def test_reading_key_of_one_user_sees_them_alone_and_no_edits(self, page, url, well, user):
        console = Console(page, url)
        console.sign_in(well.create_key("read", user_id=user))
        expect(console.menu).to_have_text(USER_PAGES)
        console.shows("Editing needs publish and read")
        console.main.get_by_role("button", name="Ghent").click()
        expect(console.drawer).to_contain_text(re.compile(r"Sources.*moved.*created"))
        assert console.drawer.get_by_role("button").all_inner_texts() == ["Close"]
        assert not re.search("Add a fact|Export|Erase", console.main.inner_text())
        console.go("Profile", user_id="someone else")
        expect(page.get_by_role("alert")).to_contain_text("bound to another user")

    def test_tenants_key_sees_its_own_users_and_no_pipeline(self, page, url, well, user):
        well.ingest([said("2026-01-01", "I live in York.", user_id="ana", tenant=MARKUP)])
        console = Console(page, url)
        console.sign_in(well.create_key("admin", tenant=MARKUP))
        expect(console.menu).to_have_text(["Users", "Learning", "Review", "Schema"])
        expect(console.main.get_by_role("link")).to_have_text(["ana"])
        console.main.get_by_role("link").click()
        console.shows("lives in York")


def test_server_of_a_cluster_shows_its_own_users_and_names_the_other(page, pair):
    pair.move(1, "b")
    console = Console(page, pair.urls["a"])
    console.sign_in(pair.key)
    console.open("Users")
    console.shows(f"The others are at {pair.urls['b']}")
    listed = page.get_by_role("table").get_by_role("link").all_inner_texts()
    assert (pair.user_in(0) in listed, pair.user_in(1) in listed) == (True, False)
    console.open("Profile", pair.user_in(0))
    console.shows("has to reach every server, so use lorewell erase")
    assert page.get_by_role("button", name=re.compile("Erase|Opt out")).count() == 0
    pair.running["a"].close()
    console.follow("Timeline")
    console.shows("The server does not answer")
    pair.start("a")
    console.click("Try again")
    console.shows("lives in Porto")


def test_keyed_fact_shows_its_source_and_takes_a_new_value(console, well, user):
    well.set_fact("plan", "Basic", user_id=user)
    console.open("Profile", user)
    console.click("User's plan: Basic.", console.main.get_by_label("From the product"))
    expect(console.drawer.get_by_label("Sources")).to_contain_text("plan: Basic")
    console.click("Set value")
    console.confirm("Save", "Pro")
    console.shows("User's plan: Pro.")
    assert about("plan", well, user).object == "Pro"


def test_schema_page_shows_a_tenants_versions(console, well):
    declared = {"name": "plan", "description": MARKUP, "examples": ["Pro"]}
    for more in ({"lasts_days": 30}, {"always_told": True}):
        well.set_schema([declared | more], tenant="typed")
    console.open("Schema")
    console.enter("Tenant", "typed")
    expect(console.main.get_by_label("Version 2")).to_contain_text(
        f"{MARKUP}Proone valuealways told"
    )
    expect(console.main.get_by_label("Version 1")).to_contain_text("lasts 30 days")
