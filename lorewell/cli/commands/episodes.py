"""The `episodes` command, which makes rollouts for teaching a model the memory tools."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lorewell.cli.options import AsJson

if TYPE_CHECKING:
    from lorewell.cli.views import View
    from lorewell.schemas.training.rollouts import EpisodesReport

commands = typer.Typer()


@commands.command()
def episodes(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new folder for the files.")],
    tasks: Annotated[int, typer.Option(help="How many tasks at most.")] = 20,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", exists=True, file_okay=False, help="A folder of events and questions.jsonl."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same tasks.")] = 0,
    group: Annotated[int, typer.Option(help="The LLM's tries at each task.")] = 4,
    temperature: Annotated[float, typer.Option(help="The LLM's sampling temperature.")] = 1.0,
    scripted: Annotated[bool, typer.Option("--scripted", help="Use no LLM.")] = False,
    as_json: AsJson = False,
) -> None:
    """Roll out episodes that teach a model the six memory tools, in a temporary store."""
    from lorewell.cli import views
    from lorewell.schemas.errors import checked
    from lorewell.schemas.training.rollouts import RolloutOptions
    from lorewell.settings import read_settings
    from lorewell.training.rollouts.run import run

    options = checked(
        RolloutOptions,
        tasks=tasks,
        source=source,
        seed=seed,
        group=group,
        temperature=temperature,
        scripted=scripted,
    )
    report = run(options, folder, read_settings())
    views.show(report, _view, as_json)
    if report.problem:
        raise typer.Exit(1)


def _view(report: "EpisodesReport") -> "View":
    from lorewell.cli import views

    tasks = views.count(report.tasks, "task")
    if report.scripted:
        yield f"No LLM took part: scripted policies were rolled out on {tasks}."
    else:
        yield f"The LLM was rolled out on {tasks}, for {report.llm_tokens:,} tokens."
    if report.unusable_questions:
        yield f"Questions that cannot make a task: {report.unusable_questions:,}."
    yield views.table(
        ["Policy", "Answer", "Context", "Storage", "Overflow", "Steps", "Reward"],
        (
            [policy, *(f"{part:.3f}" for part in reward.model_dump().values())]
            for policy, reward in report.rewards.items()
        ),
    )
    rows = ", ".join(f"{name} {count:,}" for name, count in sorted(report.rows.items()))
    yield f"Rows in {report.folder}: {rows}."
    if report.problem:
        yield f"Stopped early. {report.problem}"
