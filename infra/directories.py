"""Names the project of a coding agent's working directory, for its hook and its transcripts."""

import re
from pathlib import PureWindowsPath

_WORKTREE = re.compile(r"[/\\]\.(?:claude[/\\])?worktrees[/\\].*")


def project_of(directory: str | None) -> str | None:
    """The name of a working directory, or of the repository that holds it as a worktree."""
    # A Windows path takes both kinds of slash, and a transcript may come from any system.
    return PureWindowsPath(_WORKTREE.sub("", directory or "")).name or None
