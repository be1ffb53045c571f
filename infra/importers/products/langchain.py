"""Takes a message out of the envelopes in which LangChain saves it."""


def opened(value: object) -> object:
    """The message with its `type` beside its `content`. Any other value comes back as it is."""
    match value:
        case {"content": _}:
            return value
        case {"lc": 1, "id": [*_, str(name)], "kwargs": {"content": _} as fields, **beside}:
            return {**beside, **fields, "type": name}
        case {"type": str(name), "data": {"content": _} as fields, **beside}:
            return {**beside, **fields, "type": name}
    return value
