"""Reads events' labels: what filters go by, and what gives a memory its metadata."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from lorewell.infra.store.shard import Shard
from lorewell.infra.store.tables import ID_IN, SCOPE_IN
from lorewell.schemas.memory.storage import Labels

# Parsing takes many times a body's size in RAM, so a long one is first rid of its content.
_CONTENT = r'"content":"(?:[^"\\]|\\.)*"'
_SHORT_BODY = f"if(strlen(body) < 10000, body, regexp_replace(body, '{_CONTENT}', '\"content\":0'))"
LABEL_FIELDS = (
    f"json_extract_string({_SHORT_BODY}, "
    "['occurred_at', 'misdated', 'project', 'metadata', 'amends', 'metadata_keys'])"
)
# By way of rowids, so that no other event's body is decoded.
_OF_MANY = " UNION ALL ".join(
    f"SELECT scope, id, {LABEL_FIELDS} FROM {table} "
    f"WHERE rowid IN (SELECT rowid FROM {table} WHERE {SCOPE_IN} AND {ID_IN})"
    for table in ("events", "stubs")
)


def labels_from(fields: Sequence[Any]) -> Labels:
    at, misdated, project, metadata, amends, keys = fields
    return Labels(
        None if misdated else at,
        project,
        metadata,
        tuple(json.loads(amends or "[]")),
        tuple(json.loads(keys)) if keys else None,
    )


def labels_by_user(shard: Shard, events: Iterable[tuple[str, str]]) -> dict[str, dict[str, Labels]]:
    """As `UserStore.labels`, for many users at once. An event is its user's key and its id."""
    found: defaultdict[str, dict[str, Labels]] = defaultdict(dict)
    wanted = set(events)
    while wanted:
        keys, ids = (list(set(each)) for each in zip(*wanted, strict=True))
        amended = set[tuple[str, str]]()
        for key, name, fields in shard.run(_OF_MANY, keys, ids, keys, ids):
            if (key, name) in wanted:
                found[key][name] = labels = labels_from(fields)
                amended.update((key, earlier) for earlier in labels.amends)
        wanted = {(key, name) for key, name in amended if name not in found[key]}
    return dict(found)
