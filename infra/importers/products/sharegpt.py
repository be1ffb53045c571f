"""Rewrites a ShareGPT conversation as a list of OpenAI-style messages."""

import html
import re
from collections.abc import Mapping

from lorewell.infra.importers.names import first_of, plain_name, role_for

_LISTS = ("conversations", "conversation", "items", "messages")
_ROLES = {
    **dict.fromkeys(["bing", "bard", "claude"], "assistant"),
    **dict.fromkeys(["observation", "functioncall", "functionresponse", "toolresponse"], "tool"),
}
# Data sets for fine-tuning put these inside a turn's text.
_MACHINERY = re.compile(r"(?s)<(think|tool_call|tool_response)>(?:(?!<\1>).)*?</\1>")
_PAGE = re.compile(r'\s*<(?:div class="[^"]*markdown|p>)')
_BREAK = re.compile(r"(?i)<br ?/?>|</(?:p|li|pre|tr|h[1-6])>")
_TAG = re.compile(r"(?s)<button\b[^<>]*>.{0,2000}?</button>|<[^<>]*>")


def as_message_list(value: Mapping[str, object]) -> Mapping[str, object]:
    """The object with its turns under "messages". Any other object comes back as it is."""
    match first_of(value, _LISTS):
        case list(turns) if any(map(_is_turn, turns)):
            # The site saved the page itself, in which what people typed is escaped too.
            is_page = any(map(_is_rendered, turns))
            beside = {key: it for key, it in value.items() if plain_name(key) not in _LISTS}
            return beside | {"messages": [_message(each, is_page) for each in turns]}
    return value


def _is_turn(value: object) -> bool:
    return isinstance(value, dict) and {"from", "value"} <= value.keys()


def _role(sender: str) -> object:
    return _ROLES.get(plain_name(sender)) or role_for(sender)


def _is_rendered(turn: object) -> bool:
    match turn:
        case {"from": str(sender), "value": str(text)}:
            return _role(sender) == "assistant" and bool(_PAGE.match(text))
    return False


def _message(turn: object, is_page: bool) -> object:
    match turn:
        case {"from": str(sender), "value": str(text), **beside}:
            if _is_rendered(turn):
                text = _TAG.sub("", _BREAK.sub("\n", text))
            said = _MACHINERY.sub("", html.unescape(text) if is_page else text).strip()
            role = "tool" if "<tool_" in text and not said else _role(sender)
            return {**beside, "role": role, "content": said}
        case {"from": str(sender), **beside}:
            return {"role": _role(sender), "content": beside.get("value")}
    return turn
