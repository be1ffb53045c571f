-- Every user whom a run held back, by opaque key. `at_time` is the run's.
CREATE TABLE held_users (at_time DOUBLE NOT NULL, scope VARCHAR NOT NULL, cause VARCHAR NOT NULL);

INSERT INTO held_users
SELECT at_time, held->>'key', held->>'cause'
FROM (SELECT at_time, unnest(json_extract(body, '$.report.held[*]')) AS held FROM runs);
