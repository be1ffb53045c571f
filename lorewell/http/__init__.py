"""What the server and the remote client agree on. Each operation is defined here once."""
