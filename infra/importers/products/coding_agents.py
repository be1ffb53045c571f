"""What coding agents' transcripts share: text that the agent sends as the user's."""

import re

# Agents name their tags with a hyphen or an underscore, which HTML that people paste seldom has.
_LEADING = re.compile(
    r"(?s)\s*<([a-z]+(?:[-_][a-z]+)+|skill|permissions|heartbeat|INSTRUCTIONS)(?: [^<>]*)?>"
    r".*?</\1(?: [a-z]+)?>"
)
_ANYWHERE = re.compile(
    r"(?s)<(system[-_]reminder|ide_[a-z_]+|[a-z-]+-hook|environment_context|task-notification)>"
    r"(?:(?!<\1>).)*?</\1>"
)
_PICTURE = re.compile(r"</?image(?: [^<>]*)?>|\[Image #[0-9]+\] ?")


def typed(text: str) -> str:
    """The text of a user's turn, without the tagged blocks that the agent put around it."""
    start = 0
    while block := _LEADING.match(text, start):
        start = block.end()
    return _PICTURE.sub("", _ANYWHERE.sub("", text[start:])).strip()
