-- One row: the shard map, and which of the shards lie in this folder.
CREATE TABLE holdings (body VARCHAR NOT NULL);

CREATE TABLE api_keys (hash VARCHAR PRIMARY KEY, body VARCHAR NOT NULL);

CREATE TABLE grants (
    tenant VARCHAR,
    space VARCHAR,
    user_id VARCHAR,
    may_write BOOLEAN NOT NULL,
    PRIMARY KEY (tenant, space, user_id)
);

-- A tenant's own ranking weights.
CREATE TABLE rankers (tenant VARCHAR PRIMARY KEY, body VARCHAR NOT NULL);

-- Rows with no known user. The others are in their user's shard.
CREATE TABLE dead_letters (scope VARCHAR, id VARCHAR NOT NULL, version BIGINT, body VARCHAR NOT NULL);

-- A second copy of the shards' tombstones, and those of dead letters with no known user.
CREATE TABLE tombstones (scope VARCHAR NOT NULL, id VARCHAR NOT NULL, cut_off VARCHAR NOT NULL);

-- Has a row while this file may hold bytes that were erased.
CREATE TABLE purge_due (due BOOLEAN NOT NULL);
