"""Reading files as an import does, with no store."""

import json
from collections import Counter

from lorewell.infra.importers import read_rows


def saved(path, held):
    path.write_text(held if isinstance(held, str) else json.dumps(held))
    return path


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read(path, user_id="ana", **options):
    """The events and the counts of what was skipped. No row may be broken."""
    skipped = Counter()
    rows = list(read_rows(path, user_id=user_id, skipped=skipped, **options))
    assert [row.problem for row in rows if row.problem] == []
    return [row.data for row in rows], skipped


def each(field, events):
    return [event.get(field) for event in events]
