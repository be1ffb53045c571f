"""How a page of the feed and an export of tables look in a terminal."""

from lorewell.cli.views import View, table
from lorewell.schemas.warehouse.feed import FeedItem, FeedPage
from lorewell.schemas.warehouse.tables import TablesReport


def tables(report: TablesReport) -> View:
    yield table(["Table", "Rows"], ([name, f"{rows:,}"] for name, rows in report.rows.items()))
    yield f"For what changes next: lorewell changes --after {report.cursor}"


def page(found: FeedPage) -> View:
    if found.items:
        yield table(["When", "Whose", "Action", "Kind", "Memory"], map(_cells, found.items))
    else:
        yield "Nothing new."
    yield f"Next: --after {found.cursor}"


def _cells(item: FeedItem) -> list[str]:
    whose = item.user_id or item.space or item.user_key or f"shard {item.shard}"
    kind, text = (item.memory.kind, item.memory.text) if item.memory else ("", "")
    return [f"{item.at:%Y-%m-%d %H:%M}", whose, item.action, kind, text]
