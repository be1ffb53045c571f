CREATE TABLE shard_map (bucket INTEGER PRIMARY KEY, shard INTEGER NOT NULL);

-- A tenant's own ranking weights.
CREATE TABLE rankers (tenant VARCHAR PRIMARY KEY, body VARCHAR NOT NULL);

-- Rows whose owner cannot be told. The others lie in their owner's shard.
CREATE TABLE dead_letters (scope VARCHAR, id VARCHAR NOT NULL, version BIGINT, body VARCHAR NOT NULL);
