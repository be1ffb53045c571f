"""The command that rolls out episodes."""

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
    temperature: Annotated[float, typer.Option(help="At which the LLM is sampled.")] = 1.0,
    scripted: Annotated[bool, typer.Option("--scripted", help="Leave the LLM out.")] = False,
    as_json: AsJson = False,
) -> None:
    """Roll out episodes that teach a model the six tools, in a store of their own."""
    from lorewell.cli import views
    from lorewell.schemas.errors import checked
    from lorewell.schemas.training.rollouts import RolloutOptions
    from lorewell.settings import read_settings
    from lorewell.training.rollouts.run import run

    course = checked(
        RolloutOptions,
        tasks=tasks,
        source=source,
        seed=seed,
        group=group,
        temperature=temperature,
        scripted=scripted,
    )
    report = run(course, folder, read_settings())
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
