"""The steps of `lorewell eval`."""
