"""The server: the one process that opens a store's files, and serves the others over HTTP."""
