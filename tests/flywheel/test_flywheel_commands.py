"""The flywheel from a terminal."""

import json

from typer.testing import CliRunner

from lorewell import Lorewell
from lorewell.cli import app
from lorewell.recall.ranking.models import UNFITTED

from support.feedback import Product


def test_commands_learn_review_roll_back_and_opt_out(home):
    def run(*arguments):
        result = CliRunner().invoke(
            app, arguments, env={"LOREWELL_HOME": str(home), "COLUMNS": "200"}
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    with Lorewell(home, shards=1) as well:
        ana = Product(well, "ana")
        ana.judge(ana.answer("Where do I live?", "In Porto."), "like")
        ana.judge(ana.answer("Hi?", "Hi."), "correction", "Always answer in [bold]French.")
        well.set_ranker(UNFITTED)
    assert "No data sets yet" in run("datasets")
    assert all(words in run("flywheel") for words in ["agent: memory_rate", "system: erasures"])
    assert "Data set 1: sft 1" in run("datasets")

    [proposal] = json.loads(run("procedures", "proposals", "--json"))
    for undo, waiting in [((), []), (("--undo",), [proposal])]:
        run("procedures", "decline", proposal["id"], "--user", "ana", *undo)
        assert json.loads(run("procedures", "proposals", "--json")) == waiting
    run("procedures", "approve", proposal["id"], "--user", "ana", "--text", "Be [bold]brief.")
    assert "Be [bold]brief." in run("procedures", "list")
    run("procedures", "roll-back", proposal["id"], "--user", "ana")
    assert " off " in run("procedures", "list", "--user", "ana")
    assert "Version 1 serves" in run("rankers")
    assert "Version 0 serves" in run("rankers", "--roll-back")
    run("opt-out", "--user", "ana")
    assert "Data set 1: sft 0" in run("datasets")
