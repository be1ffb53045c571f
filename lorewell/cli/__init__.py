"""The `lorewell` command."""
