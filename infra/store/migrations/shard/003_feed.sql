-- The feed is the change log of all users, in the order of `position`, which rises with each commit.
CREATE TABLE numbered_changes (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    memory_id VARCHAR NOT NULL,
    action VARCHAR NOT NULL,
    body VARCHAR NOT NULL,
    tenant VARCHAR NOT NULL,
    position BIGINT NOT NULL
);

INSERT INTO numbered_changes
SELECT changes.*, tenant, changes.rowid + 1
FROM changes JOIN (SELECT scope, body->>'$.scope.tenant' AS tenant FROM accounts) USING (scope);

DROP TABLE changes;
ALTER TABLE numbered_changes RENAME TO changes;
CREATE INDEX changes_of_scope ON changes (scope);

-- The rest of the feed: what a copy must learn and the change log does not say. It holds no text.
CREATE TABLE feed_notices (
    scope VARCHAR NOT NULL,
    memory_id VARCHAR,
    action VARCHAR NOT NULL,
    at_time DOUBLE NOT NULL,
    tenant VARCHAR NOT NULL,
    position BIGINT NOT NULL
);

-- An erasure or a backfill may have taken all the changes of a memory that stays.
INSERT INTO feed_notices
SELECT scope, id, 'resent', epoch(now()), tenant,
    (SELECT coalesce(max(position), 0) FROM changes) + row_number() OVER ()
FROM memories JOIN (SELECT scope, body->>'$.scope.tenant' AS tenant FROM accounts) USING (scope)
WHERE NOT EXISTS (FROM changes WHERE changes.scope = memories.scope AND memory_id = memories.id);

-- One row. `origin` tells this shard from another store's, and `restored_at` from its own past.
CREATE TABLE feed (origin VARCHAR NOT NULL, restored_at DOUBLE NOT NULL);

INSERT INTO feed VALUES (left(uuid()::VARCHAR, 8), 0);

-- How far each topic has been sent the feed. It is here so that it moves with the shard.
CREATE TABLE feed_topics (name VARCHAR NOT NULL, body VARCHAR NOT NULL);
