"""`lorewell tracked`, and the rollups that `lorewell recall` shows."""

import json

import pytest
from typer.testing import CliRunner

from lorewell import Lorewell
from lorewell.cli import app, views
from lorewell.cli.views import tracking
from lorewell.schemas.memory.tracking import Document, Rollup, Tracked
from lorewell.schemas.recall.search import Recall

from support.talk import said

TALK = [
    said("2025-03-01", "I spent $5.10 on coffee.", metadata={"card": "visa"}),
    said("2025-03-02", "I spent $4.20 on coffee."),
    said("2025-03-03", "I spent €8 on lunch."),
    said("2025-03-04", "I walked 9,000 steps today."),
    said("2025-04-01", "I spent $3 on coffee."),
    said("2025-04-02", "I need to call the plumber.", speaker="[red]Ana\x1b[2J"),
    said("2025-04-03", "I need to renew my passport."),
    said("2025-04-04", "I renewed my passport."),
    said("2025-04-05", "I want to spend at most $50 a month on coffee."),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("tracked") / "store"
    with Lorewell(home, shards=1) as well:
        well.ingest(TALK)

    def invoke(*words, user="u1"):
        variables = {"COLUMNS": "200", "LOREWELL_HOME": str(home)}
        result = CliRunner().invoke(app, [*words, "--user", user], env=variables)
        assert result.exit_code == 0, result.output
        return result.output

    return invoke


def test_money_is_added_up_by_month_and_currency(run):
    shown = run("tracked")
    assert "2025-03: 4 amounts; spent 8.00 EUR; spent $9.30\n" in shown
    assert "2025-04: 1 amount; spent $3.00\n" in shown
    assert "9,000 steps" in shown
    assert "at most $50.00 a month" in shown


def test_document_is_shown_with_its_dates_and_lines():
    days = {"started_on": "2025-04-01", "revised_on": "2025-04-06"}
    email = Document(kind="email", title="Boiler", lines=("It leaks.",), sources=(), **days)
    assert [*map(str, tracking.tracked(Tracked(documents=(email,)), closed=False))] == [
        "email: Boiler (begun 2025-04-01, last revised 2025-04-06)",
        "- It leaks.",
    ]


def test_closed_items_are_counted_until_they_are_asked_for(run):
    shown = run("tracked")
    assert "call the plumber ([red]Ana" in shown
    assert "\x1b" not in shown
    assert "passport" not in shown
    assert "To see 1 closed item too" in shown
    assert "done 2025-04-04" in run("tracked", "--closed")


def test_it_is_narrowed_by_time_filter_and_user(run):
    def values(*options):
        return [it["value"] for it in json.loads(run("tracked", "--json", *options))["amounts"]]

    assert [*map(float, values("--as-of", "2025-03-02T12:00"))] == [5.1, 4.2]
    assert [*map(float, values("--where", "card=visa"))] == [5.1]
    assert run("tracked", user="nobody") == "No lists, amounts, goals or documents.\n"


def test_recall_shows_totals(run):
    assert "$12.30" in run("recall", "How much have I spent on coffee?")


def test_rollup_that_took_the_whole_budget_is_shown_with_what_it_left_out():
    rollup = Rollup(kind="list", heading="Open:", lines=("- milk",), sources=(), left_out=2)
    assert [*views.recall(Recall.model_construct(items=(), rollups=(rollup,)))] == [
        "Open:",
        "- milk",
        "- And 2 more lines, for which there is no room.",
    ]
