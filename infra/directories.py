"""Names the project of a coding agent's working directory, for its hook and its transcripts."""

import re
from pathlib import PureWindowsPath

_WORKTREE = re.compile(r"[/\\]\.(?:claude[/\\])?worktrees[/\\].*")
_MAX_CHARS = 500
"""A project's name may be only a little longer."""


def project_of(directory: str | None) -> str | None:
    """The path of a working directory, or of the repository that holds it as a worktree.

    Not its last name alone, as unrelated repositories are often both "api" or "app".
    """
    if not directory:
        return None
    # A Windows path takes both kinds of slash, and a transcript may come from any system.
    path = PureWindowsPath(_WORKTREE.sub("", directory)).as_posix()
    # Editors and shells spell a drive's letter in either case.
    return (path[0].upper() + path[1:] if path[1:2] == ":" else path)[-_MAX_CHARS:]
