"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from lorewell import Lorewell
from lorewell.cli import app
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.settings import Settings

from support.paths import ROOT
from support.servers import served

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), ROOT / "benchmarks/data/README.md"])
GENERATOR = runpy.run_path(str(DOCS / "reference/generate.py"))

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOREWELL_HOME", str(home))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def command_lines(script):
    lines = re.findall(r"^(?:\w+=\S+ )*(lorewell .*)", script, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def run_commands(script):
    """Runs a shell example, with its paths into the repository made absolute."""
    output = ""
    for _, *words in command_lines(script):
        arguments = [str(ROOT / word) if "/" in word else word for word in words]
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, result.output
        output += result.output
    return output


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "erasure.md",
        "filters.md",
        "lists.md",
        "flywheel.md",
        "integrating.md",
        "memories.md",
        "recall.md",
    ],
)
def test_examples_run(page):
    code = "\n".join(blocks(page, "python"))
    assert "assert" in code
    exec(code, {})


def test_examples_of_tables_run():
    exec("\n".join(blocks("tables.md", "python")), {})
    assert "Next" in run_commands(blocks("tables.md", "sh")[0])


def test_examples_of_own_data_tell_the_model_what_the_page_shows(capsys):
    exec("\n".join(blocks("own-data.md", "python")), {})
    printed = capsys.readouterr().out
    assert all(line in printed for line in blocks("own-data.md", "text")[0].splitlines())


def test_tutorial_prints_what_it_shows(capsys):
    exec("\n".join(blocks("tutorial.md", "python")), {})
    assert capsys.readouterr().out == "".join(blocks("tutorial.md", "text"))


def test_examples_of_prompts_and_compression_print_what_the_page_shows(capsys):
    code = "\n".join(blocks("context.md", "python"))
    with_query = blocks("context.md", "python")[1].replace(
        "budget=70", 'budget=45, query="What did Tom sell?"'
    )
    exec(code + with_query, {})
    assert capsys.readouterr().out == "".join(blocks("context.md", "text"))


def test_examples_of_importing_run():
    assert "Ghent" in run_commands(blocks("importing.md", "sh")[0])
    exec(blocks("importing.md", "python")[0], {})


def test_example_of_evaluating_runs():
    Path("threads.jsonl").write_text(blocks("evaluating.md", "json")[0])
    assert "update" in run_commands(blocks("evaluating.md", "sh")[0])


def test_examples_of_the_api_run_against_a_server(home):
    code, names = "\n".join(blocks("api.md", "python")), {}
    with Lorewell(home, shards=1) as store, served(store) as url:
        exec(code.replace("http://127.0.0.1:8420", url), names)
        with names["well"] as well:
            assert well.facts(user_id="helper-bot", space="family")


def test_shell_examples_use_commands_and_options_that_exist():
    commands = dict(GENERATOR["commands"](typer.main.get_command(app)))
    for words in command_lines("".join(block for page in PAGES for block in blocks(page, "sh"))):
        command = commands.get(" ".join(words[:3])) or commands[" ".join(words[:2])]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options | {"--help"}, words


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            prose = re.sub(r"```.*?```", "", target.read_text("utf-8"), flags=re.DOTALL)
            headings = re.findall(r"^#+ (.*)", prose.lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
            assert anchor in anchors, file


@every_page
def test_cited_source_files_exist(page):
    folders = "benchmarks|docs|examples|flows|infra|lorewell|schemas|tasks|tests"
    pattern = rf"(?<![\w/])(?:{folders})/[\w/.-]+\.(?:py|txt|toml|jsonl?)\b"
    cited = re.findall(pattern, page.read_text("utf-8"))
    assert [path for path in cited if not (ROOT / path).exists()] == []


def test_generated_pages_are_current():
    for path, text in GENERATOR["pages"]().items():
        assert path.read_text("utf-8") == text, "Run python docs/reference/generate.py"


@pytest.mark.parametrize("model", [Settings, KafkaSettings])
def test_every_setting_has_a_description(model):
    assert [name for name, field in model.model_fields.items() if not field.description] == []
