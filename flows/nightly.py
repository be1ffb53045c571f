"""The steps of `pipeline.nightly_flow`, in the order in which they run. Each is a Prefect task.

Their code is in `tasks/nightly/`, where `run.py` calls them, so that `well.nightly()` needs no
Prefect. A test fails if this list and those calls differ.
"""

from lorewell.flows.runner import as_tasks

STEPS = {
    # Once, on the server. Each is skipped if it has no cause.
    "reencode": "Encodes users' texts again after a change of encoder.",
    "extract": "Has the LLM extract facts from the queued events.",
    "expire": "Removes the events that are past retention.",
    # For each batch of the users who are due. Nothing is written before "apply".
    "deduplicate": "Merges facts that say the same in other words.",
    "consolidate": "Derives all facts again, with the answers to open disputes.",
    "review": "Has the LLM look over changed facts for outdated ones and repeats.",
    "decay": "Archives the facts that have expired or faded.",
    "summarise": "Rewrites the summaries whose sources changed.",
    "check": "Runs the quality suites, and holds back the users who fail.",
    "apply": "Commits the changes of each user who passed.",
    "reindex": "Drops unused vectors, and updates each user's index.",
    # Once, at the end.
    "data docs": "Writes the results of the checks as Data Docs.",
    "catch up": "Has the server do those whose writes overtook both tries, while these wait.",
    "purge": "Removes erased text from the disk, even if an earlier step failed.",
}

run_step = as_tasks(STEPS)
