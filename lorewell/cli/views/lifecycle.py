"""How erasures, backups and backfills look in a terminal."""

from lorewell.cli.views import View, count, table
from lorewell.schemas.lifecycle.records import (
    BackfillReport,
    Backup,
    PurgeReport,
    Receipt,
    RestoreReport,
)


def receipt(erased: Receipt) -> View:
    counts = ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in erased if type(n) is int)
    yield f"Erased the {erased.erased}: {counts}."
    if erased.models:
        yield table(["Trained on this user, and not changed"], ([name] for name in erased.models))
    yield "The bytes leave the disk at the next nightly run, or now with `lorewell purge`."
    if erased.awaits_kafka:
        yield "Kafka has no copy of this erasure yet. The server or the next night will send it."
    yield "Out of Lorewell's reach:"
    yield from (f"  {place}" for place in erased.out_of_reach)


def purge(report: PurgeReport) -> View:
    yield f"Rewrote {', '.join(report.files)}." if report.files else "No file holds erased bytes."
    if report.compacted:
        yield f"Compacted {', '.join(report.compacted)}."


def backup(made: Backup) -> View:
    yield f"Backed up {count(len(made.files), 'file')}, {sum(made.files.values()) / 1e6:,.1f} MB."


def restore(report: RestoreReport) -> View:
    yield (
        f"Restored the backup of {report.made_at:%Y-%m-%d %H:%M %Z}: {count(report.users, 'user')} "
        f"and {count(report.events, 'event')}, without {report.erased_again:,} erased since."
    )
    if report.erasures_from:
        yield f"Later erasures were taken from {' and '.join(report.erasures_from)}."
    else:
        yield (
            "No record of later erasures was found, so any that there were are undone. Before you "
            "serve, restore again with --receipts."
        )
    if report.unreadable and "Kafka" not in report.erasures_from:
        yield (
            f"Could not read the tombstones in {', '.join(report.unreadable)}. An erasure is lost "
            "only if both the control file and its shard were."
        )
    is_blind = (
        "control.duckdb" in report.unreadable or "the replaced store" not in report.erasures_from
    )
    if is_blind and "Kafka" not in report.erasures_from:
        yield "Keys and grants may be the backup's. Check `lorewell keys list` before you serve."


def backfill(report: BackfillReport) -> View:
    yield (
        f"Backfill: {count(report.events, 'event')} of {count(report.users, 'user')}; claims: "
        f"{report.claims_added:,} added, {report.claims_removed:,} removed, "
        f"{report.claims_reworded:,} reworded; {report.queued:,} queued for the LLM."
    )
    if report.withheld:
        yield f"What is never stored was in {count(report.withheld, 'event')}."
    yield (
        f"An LLM would take about {count(report.llm_calls, 'call')}, {report.prompt_tokens:,} "
        f"prompt tokens and at most {report.most_completion_tokens:,} completion tokens."
    )


def estimate(report: BackfillReport) -> View:
    yield "A dry run: nothing was changed."
    yield from backfill(report)
