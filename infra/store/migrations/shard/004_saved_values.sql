-- JSON values that a product keeps exactly. `text_ids` names the search entries of each.
CREATE TABLE saved_values (
    scope VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    version BIGINT NOT NULL,
    namespace VARCHAR[] NOT NULL,
    text_ids VARCHAR[] NOT NULL,
    body VARCHAR NOT NULL
);

CREATE INDEX saved_values_of_scope ON saved_values (scope);
