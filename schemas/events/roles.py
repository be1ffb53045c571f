"""Recognises who is speaking in a row that another product wrote."""

from collections.abc import Mapping

SYNONYMS = {
    **dict.fromkeys(["human", "customer", "client", "visitor"], "user"),
    **dict.fromkeys(["ai", "bot", "chatbot", "agent", "model", "gpt", "chatgpt"], "assistant"),
}

_OF_TYPES = {
    **{role: role for role in ("user", "assistant", "system", "developer", "tool")},
    "human": "user",
    "ai": "assistant",
    "bot": "assistant",
    "function": "tool",
}
# A type such as "model" or "customer" may be about anything, but a sender is who spoke.
_BY_KEY = {
    **dict.fromkeys(["type", "messagetype"], _OF_TYPES),
    **dict.fromkeys(["sender", "from", "author"], _OF_TYPES | SYNONYMS),
}


def implied_role(row: Mapping[str, object]) -> str | None:
    """The role that a row gives under another key, such as LangChain's `"type": "ai"`."""
    for key, value in row.items():
        if isinstance(value, str) and (roles := _BY_KEY.get(str(key).lower().replace("_", ""))):
            word = value.strip().lower().removesuffix("chunk").removesuffix("message")
            if word in roles:
                return roles[word]
    return None
