"""The `train` command, which fine-tunes a model on the flywheel's data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lorewell.cli.options import AsJson, open_store

if TYPE_CHECKING:
    from lorewell.cli.views import View
    from lorewell.schemas.training.fine_tuning import TrainingReport

commands = typer.Typer()


@commands.command()
def train(
    folder: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="A data set. The newest by default."),
    ] = None,
    tenant: Annotated[str, typer.Option(help="Use this tenant's newest data set.")] = "default",
    model: Annotated[
        str, typer.Option(help="A chat model: its folder, or its name on Hugging Face.")
    ] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    output: Annotated[
        Path, typer.Option(file_okay=False, help="A new folder for the adapter and its report.")
    ] = Path("adapter"),
    only: Annotated[Literal["sft", "dpo"] | None, typer.Option(help="Run one stage.")] = None,
    epochs: Annotated[float, typer.Option(help="Passes over the rows, in each stage.")] = 1,
    batch_size: Annotated[int, typer.Option(help="Rows in each step.")] = 8,
    max_length: Annotated[int, typer.Option(help="Skip rows with more tokens than this.")] = 2048,
    rank: Annotated[int, typer.Option(help="LoRA's rank.")] = 16,
    sft_rate: Annotated[float, typer.Option(help="SFT's learning rate.")] = 2e-4,
    dpo_rate: Annotated[float, typer.Option(help="DPO's learning rate.")] = 2e-5,
    seed: Annotated[int, typer.Option(help="Seeds the weights and the rows' order.")] = 0,
    chat_template: Annotated[
        str | None,
        typer.Option(help="Replaces the model's: a Jinja file, or the name of a TRL template."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a LoRA adapter by SFT and then DPO. Needs the train extra."""
    from lorewell.cli import views
    from lorewell.schemas.errors import checked
    from lorewell.schemas.training.fine_tuning import Recipe
    from lorewell.training.train import train

    recipe = checked(
        Recipe,
        base_model=model,
        chat_template=chat_template,
        only=only,
        epochs=epochs,
        batch_size=batch_size,
        max_length=max_length,
        rank=rank,
        sft_rate=sft_rate,
        dpo_rate=dpo_rate,
        seed=seed,
    )
    views.show(train(folder or _newest(tenant), output, recipe), _view, as_json)


def _newest(tenant: str) -> Path:
    """The folder of the tenant's newest data set. Closes the store, as training may take hours."""
    from lorewell.schemas.errors import NotFoundError

    with open_store() as well:
        versions = well.datasets(tenant=tenant)
    if not versions:
        raise NotFoundError(
            "This tenant has no data set yet. Send feedback and run `lorewell flywheel`, or give a"
            " folder."
        )
    if not (folder := Path(versions[-1].folder)).is_dir():
        raise NotFoundError(
            f"The newest data set is {folder} on the server's machine. Train there."
        )
    return folder


def _view(report: "TrainingReport") -> "View":
    from lorewell.cli import views

    def rows(split: str) -> str:
        nouns = {"sft": "example", "dpo": "pair"}
        counts = (each for each in report.rows if each.split == split)
        return " and ".join(views.count(each.used, nouns[each.stage]) for each in counts)

    yield (
        f"Trained {report.recipe.base_model} on {rows('train')}, in {report.seconds:,.0f} s on "
        f"{report.device}. Held out: {rows('test')}."
    )
    yield views.table(
        ["Held out", "Loss", "Preference accuracy", "Reward accuracy"],
        (
            [
                f"after {row.after.upper()}" if row.after else "before",
                *map(_figure, (row.loss, row.preference_accuracy, row.reward_accuracy)),
            ]
            for row in report.measures
        ),
    )
    yield from report.notes
    yield f"The adapter and report.json are in {report.adapter}."


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
