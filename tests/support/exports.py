"""Other products' exports, in the shapes that they really have."""

import json
import zipfile

START = 1_772_442_000.0


def message(role, *parts, at=START, kind="text", content=None, notes=None, **fields):
    return {
        "author": {"role": role, "name": None, "metadata": {}},
        "create_time": at,
        "content": content or {"content_type": kind, "parts": list(parts)},
        "metadata": notes or {},
        "recipient": "all",
        "channel": None,
        **fields,
    }


def conversation(name, *messages, at=START):
    """With no branches. Its nodes are `name`-0, the empty root, then `name`-1 and so on."""
    mapping = {
        f"{name}-{number}": {"message": each, "parent": f"{name}-{number - 1}" if number else None}
        for number, each in enumerate([None, *messages])
    }
    return {
        "title": name.title(),
        "create_time": at,
        "mapping": mapping,
        "current_node": f"{name}-{len(messages)}",
        "conversation_id": name,
    }


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, held in members.items():
            archive.writestr(name, held if isinstance(held, str | bytes) else json.dumps(held))
    return path


def memory(number, text, **fields):
    return {
        "id": f"m{number}",
        "memory": text,
        "hash": "9e107d9d",
        "metadata": None,
        "created_at": "2025-06-01T09:00:00.123456-07:00",
        "updated_at": None,
        "user_id": "ana",
        **fields,
    }
