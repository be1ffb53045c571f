"""The command that measures recall."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from lorewell.cli.options import AsJson

if TYPE_CHECKING:
    from lorewell.cli.views import View
    from lorewell.schemas.evaluation import Evaluation

commands = typer.Typer()


@commands.command("eval")
def evaluate(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="With events and questions.jsonl.")
    ],
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="How many events count.")] = 10,
    deep: Annotated[bool, typer.Option("--deep", help="Use the reranker and the LLM.")] = False,
    answer: Annotated[
        bool, typer.Option("--answer", help="Have the LLM answer and judge.")
    ] = False,
    store: Annotated[Path | None, typer.Option(help="Keep the store here, for next time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure recall on labelled questions, in a store of their own."""
    from lorewell.cli import views
    from lorewell.settings import read_settings
    from lorewell.tasks import evaluate
    from lorewell.wiring import open_services

    with TemporaryDirectory() as scratch:
        settings = read_settings(home=store or scratch)
        # Old conversations would pass their retention before the first question.
        with closing(
            open_services(settings.model_copy(update={"retention_days": None}))
        ) as services:
            now = datetime.now(UTC)
            report = evaluate.evaluate(
                services, folder, now, k=k, deep=deep, answer=answer, date_order=settings.date_order
            )
    views.show(report, _view, as_json)


def _view(report: "Evaluation") -> "View":
    from lorewell.cli import views

    yield from views.ingest(report.ingest)
    yield views.table(
        ["Category", "Questions", "Method", f"Recall@{report.k}", "MRR", "Tokens", "ms"],
        (
            [
                row.category,
                f"{row.questions:,}",
                row.method,
                f"{row.recall:.3f}",
                f"{row.mrr:.3f}",
                f"{row.tokens:,.0f}",
                f"{row.milliseconds:.1f}",
            ]
            for row in report.figures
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
