"""What the server and the HTTP backend agree on. Each operation is defined here once."""
