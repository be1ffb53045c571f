-- How far each reader has stored each partition. `reader` is a hash of a tenant, group and topic.
CREATE TABLE offsets (reader VARCHAR NOT NULL, partition BIGINT NOT NULL, next BIGINT NOT NULL);

-- Messages that Kafka deleted before they were stored.
CREATE TABLE losses (at_time DOUBLE NOT NULL, messages BIGINT NOT NULL);

-- Single numbers about this folder, such as each file's size after its last rewrite.
CREATE TABLE readings (name VARCHAR PRIMARY KEY, amount BIGINT NOT NULL);
