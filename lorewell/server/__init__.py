"""The owner: the one process that opens a store's files, and serves everyone else over HTTP."""
