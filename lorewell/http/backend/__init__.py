"""The HTTP backend: the client's calls, sent to servers."""
