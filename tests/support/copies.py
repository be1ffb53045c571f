"""A copy of the memories that knows nothing but the feed."""

from lorewell.schemas.warehouse.feed import FeedItem


class Copy:
    def __init__(self, cursor=None):
        self.cursor, self.rows = cursor, {}

    def apply(self, item):
        named = tuple(n for n in (item.shard, item.user_key, item.memory_id) if n is not None)
        self.rows = {key: row for key, row in self.rows.items() if key[: len(named)] != named}
        if item.memory:
            self.rows[named] = item

    def follow(self, well, **options):
        """Catches up, and returns the items that it took."""
        taken = []
        while True:
            page = well.changes(self.cursor, **options)
            self.cursor = page.cursor
            if not page.items:
                return taken
            taken += page.items
            for item in page.items:
                self.apply(item)

    @classmethod
    def of_messages(cls, records):
        copy = cls()
        for record in records:
            copy.apply(FeedItem.model_validate_json(record.value))
        return copy

    def memories(self, user_id):
        return {it.memory_id: it.memory for it in self.rows.values() if it.user_id == user_id}

    def matches(self, well, *user_ids):
        """Whether it has just these users, and the very facts that `facts()` gives of each."""
        ours = {(it.user_id, it.memory_id): it.memory for it in self.rows.values()}
        assert {user_id for user_id, _ in ours} <= {*user_ids}
        theirs = {(u, f.id): f for u in user_ids for f in well.facts(user_id=u, history=True)}
        assert {key: memory for key, memory in ours.items() if memory.kind == "fact"} == theirs
        return True


def as_text(items):
    return "\n".join(item.model_dump_json() for item in items)
