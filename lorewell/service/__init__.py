"""The local backend: the client's methods, on a store that this process holds."""
