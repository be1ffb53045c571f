"""The manual's examples run, its links lead somewhere, and it leaves nothing out."""

import re
from pathlib import Path

import pytest
import typer

from lorewell import Lorewell
from lorewell.cli import app
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.settings import Settings

from support.servers import served

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("memories", "recall", "integrating", "flywheel")),
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(examples(page))
    assert "assert" in code
    exec(code, {})


def test_examples_of_compression_print_what_the_page_shows(capsys):
    exec("\n".join(examples("docs/context.md")[:2]), {})
    assert f"\n{capsys.readouterr().out}```" in MANUAL


def test_examples_of_the_api_run_against_an_owner(home):
    first, *rest = examples("docs/api.md")
    with Lorewell(home, shards=1) as store, served(store) as url, Lorewell(url) as well:
        exec(first.replace("http://127.0.0.1:8420", url), {})
        exec("\n".join(rest), {"well": well})
        assert well.facts(user_id="helper-bot", space="family")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_setting_is_documented():
    fields = [field.upper() for model in (Settings, KafkaSettings) for field in model.model_fields]
    assert [each for each in fields if not re.search(rf"[`_]{each}\b", MANUAL)] == []


def test_every_command_is_documented():
    page = (ROOT / "docs/commands.md").read_text()
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if f"`lorewell {name}" not in page] == []
