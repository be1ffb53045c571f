"""Reading files as an import does, with no store."""

import json

from lorewell.infra.importers import Remarks, read_rows


def saved(path, held):
    path.write_text(held if isinstance(held, str) else json.dumps(held))
    return path


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read(path, user_id="ana", **options):
    """The events and the counts of what was skipped. No row may be broken."""
    remarks = Remarks()
    rows = list(read_rows(path, user_id=user_id, remarks=remarks, **options))
    assert [row.problem for row in rows if row.problem] == []
    return [row.data for row in rows], remarks.skipped


def warnings_of(path, user_id="ana", **options):
    remarks = Remarks()
    list(read_rows(path, user_id=user_id, remarks=remarks, **options))
    return remarks.warnings


def each(field, events):
    return [event.get(field) for event in events]
