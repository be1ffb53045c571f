"""The `eval` command, which measures recall and what reaches the prompt."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from lorewell.cli.options import AsJson

if TYPE_CHECKING:
    from lorewell.cli.views import View
    from lorewell.schemas.recall.evaluation import Evaluation, Figures, TruthFigures

commands = typer.Typer()

_OTHERS = 15
_MAX_RETENTION_DAYS = 36_500


@commands.command("eval")
def evaluate(
    path: Annotated[
        Path,
        typer.Argument(
            exists=True,
            help="A folder with events and questions.jsonl, one with threads.jsonl, or a file of"
            " threads.",
        ),
    ],
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="The k of recall@k.")] = 10,
    memory_budget: Annotated[
        int | None,
        typer.Option(min=0, help="Tokens for memory in the prompt. By default 1,000."),
    ] = None,
    among: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Mix threads with this folder's events."),
    ] = None,
    others: Annotated[
        int | None,
        typer.Option(min=0, help=f"Sessions of --among for each user. By default {_OTHERS}."),
    ] = None,
    deep: Annotated[
        bool, typer.Option("--deep", help="Use the reranker and the LLM for recall@k.")
    ] = False,
    answer: Annotated[
        bool, typer.Option("--answer", help="Have the LLM answer, and judge its answers.")
    ] = False,
    store: Annotated[Path | None, typer.Option(help="Keep the store here, to reuse it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure recall and prompts on labelled questions or threads, in a separate store."""
    from lorewell.cli import views
    from lorewell.client import Lorewell
    from lorewell.context.prompting import BUDGET, memory_share
    from lorewell.settings import read_settings
    from lorewell.tasks.evaluation import run as evaluate
    from lorewell.tasks.evaluation.labelled import Crowd, read_labelled

    if others and not among:
        raise typer.BadParameter("pass --among FOLDER as well", param_hint="--others")
    now = datetime.now(UTC)
    crowd = Crowd(among, _OTHERS if others is None else others) if among else None
    labelled = read_labelled(path, now, crowd, read_settings().date_order)
    with (
        TemporaryDirectory() as scratch,
        # Otherwise old conversations could expire before the first question.
        Lorewell(store or scratch, retention_days=_MAX_RETENTION_DAYS, send_changes=False) as well,
    ):
        report = evaluate.evaluate(
            well._services,
            well,
            labelled,
            now,
            k=k,
            memory_budget=memory_share(BUDGET) if memory_budget is None else memory_budget,
            deep=deep,
            answer=answer,
        )
    views.show(report, _view, as_json)


def _view(report: "Evaluation") -> "View":
    from lorewell.cli import views

    yield from views.ingest(report.ingest)
    group = ["Category", "Questions", "Method"]
    within = f"within {views.count(report.memory_budget, 'token')} of memory"
    if report.figures:
        yield f"Evidence among the first {report.k:,} events recalled:"
        yield views.table(
            [*group, f"Recall@{report.k}", "MRR", "Tokens", "ms"],
            (
                [
                    *_group(row),
                    f"{row.recall:.3f}",
                    f"{row.mrr:.3f}",
                    f"{row.tokens:,.0f}",
                    f"{row.milliseconds:.1f}",
                ]
                for row in report.figures
            ),
        )
        yield f"Evidence that reaches the prompt, {within}:"
        yield views.table(
            [*group, "Told", "Tokens"],
            (
                [*_group(row), f"{row.told:.3f}", f"{row.told_tokens:,.0f}"]
                for row in report.figures
            ),
        )
    if report.truth:
        yield f"Prompts that tell the current value, and prompts that mislead, {within}:"
        yield views.table(
            [*group, "Right", "Misled", "Tokens"],
            (
                [*_group(row), f"{row.right:.3f}", f"{row.misled:.3f}", f"{row.told_tokens:,.0f}"]
                for row in report.truth
            ),
        )
    if report.unanswerable:
        yield f"Of {report.unanswerable:,} with no answer, {report.flagged:,} were flagged weak."
    if report.unknown_evidence:
        yield f"Evidence ids that name no event of their user: {report.unknown_evidence:,}."
    if verdicts := report.answers:
        yield (
            f"LLM-judged: {verdicts.right:,} of {verdicts.judged:,} right, {verdicts.failed:,} "
            f"unusable replies, {verdicts.tokens:,} tokens. {verdicts.problem or ''}"
        )


def _group(row: "Figures | TruthFigures") -> list[str]:
    return [row.category, f"{row.questions:,}", row.method]
