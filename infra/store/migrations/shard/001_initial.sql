-- `body` is a model from `schemas` as JSON; the other columns are what queries filter on.
-- `scope` is the key of a tenant and user, and `version` that user's version when the row was
-- written. There are no primary keys, whose indexes would be large and have to stay in memory: the
-- version check in each transaction is what keeps ids unique.

CREATE TABLE accounts (
    scope VARCHAR NOT NULL,
    changed BOOLEAN NOT NULL,
    due_at DOUBLE,
    body VARCHAR NOT NULL
);

CREATE TABLE events (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    occurred_at DOUBLE NOT NULL,
    body VARCHAR NOT NULL
);

-- Events that passed retention.
CREATE TABLE stubs (scope VARCHAR NOT NULL, id VARCHAR NOT NULL, version BIGINT NOT NULL, body VARCHAR NOT NULL);

CREATE TABLE claims (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    slots VARCHAR[] NOT NULL,
    event_id VARCHAR NOT NULL,
    text_id VARCHAR NOT NULL,
    body VARCHAR NOT NULL
);

CREATE TABLE edits (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    slots VARCHAR[] NOT NULL,
    body VARCHAR NOT NULL
);

CREATE TABLE memories (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    slots VARCHAR[] NOT NULL,
    kind VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    text_id VARCHAR NOT NULL,
    body VARCHAR NOT NULL
);

CREATE TABLE changes (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    memory_id VARCHAR NOT NULL,
    action VARCHAR NOT NULL,
    body VARCHAR NOT NULL
);

-- One row for each distinct text. `recall/index/search_entries.py` gives the columns' layout.
-- They are dense already: trying to compress them only makes each checkpoint stall the shard.
CREATE TABLE search_keys (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    vector BLOB NOT NULL USING COMPRESSION uncompressed,
    words BLOB NOT NULL USING COMPRESSION uncompressed,
    terms BLOB NOT NULL USING COMPRESSION uncompressed,
    traits BIGINT NOT NULL
);

CREATE TABLE jobs (scope VARCHAR NOT NULL, id VARCHAR NOT NULL, version BIGINT NOT NULL, body VARCHAR NOT NULL);

CREATE TABLE usage (scope VARCHAR NOT NULL, id VARCHAR NOT NULL, version BIGINT, body VARCHAR NOT NULL);

CREATE TABLE dead_letters (scope VARCHAR NOT NULL, id VARCHAR NOT NULL, version BIGINT, body VARCHAR NOT NULL);

-- Hashes of what was erased. Rows are never removed.
CREATE TABLE tombstones (scope VARCHAR NOT NULL, id VARCHAR NOT NULL, cut_off VARCHAR NOT NULL);

-- Has a row while this file may hold bytes that were erased.
CREATE TABLE purge_due (due BOOLEAN NOT NULL);

-- With these, reading one user costs the same however many others the shard holds.
CREATE INDEX events_of_scope ON events (scope);
CREATE INDEX claims_of_scope ON claims (scope);
CREATE INDEX memories_of_scope ON memories (scope);
CREATE INDEX changes_of_scope ON changes (scope);
CREATE INDEX search_keys_of_scope ON search_keys (scope);
