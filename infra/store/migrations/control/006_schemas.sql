-- Every version of each tenant's own types of fact.
CREATE TABLE schemas (tenant VARCHAR, version BIGINT, body VARCHAR NOT NULL, PRIMARY KEY (tenant, version));
