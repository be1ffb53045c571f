"""Turns Slack's markup into the text that its readers saw."""

import html
import re
from collections.abc import Mapping

_REFERENCE = re.compile(r"<((?:[@#!]|[\w+.-]+:)[^<>|]*)(?:\|([^<>]*))?>")
# In a block of code, ">" is a prompt.
_CODE_OR_QUOTATION = re.compile(r"(?m)(```(?s:.*?)```)|^&gt;&gt;&gt;(?s:.*)|^&gt;.*\n?")


def plain_text(text: str, names: Mapping[str, str]) -> str:
    """`names` are the users', by id. Quoted lines are left out, as someone else's words."""

    def shown(reference: re.Match[str]) -> str:
        target, label = reference.groups()
        match target[:1]:
            case "@":
                return f"@{names.get(target[1:]) or label or target[1:]}"
            case "#":
                return f"#{label or target[1:]}"
            case "!":
                return label or f"@{target[1:]}"
        return label or target.removeprefix("mailto:").removeprefix("tel:")

    return html.unescape(_REFERENCE.sub(shown, _CODE_OR_QUOTATION.sub(r"\1", text))).strip()


def links_in(text: str) -> list[str]:
    """The addresses that the plain text shows only by a label."""
    found = _REFERENCE.findall(text)
    return [html.unescape(target) for target, label in found if label and "://" in target]
