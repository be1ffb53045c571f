"""The address and key files by which a command finds the server running on a store's folder."""

import os
from pathlib import Path

from filelock import FileLock, Timeout

LOCK = "owner.lock"
_ADDRESS = "owner.url"
_KEY = "owner.key"


def local_key(home: Path) -> str:
    """The folder's operator key, made on first use. Whoever can read it can read the store too."""
    # Imported here because it loads pydantic, which a hook that only finds the server does without.
    from lorewell.schemas.api.access import new_secret

    return kept_secret(home / _KEY, new_secret())


def kept_secret(path: Path, new: str) -> str:
    """The secret in that file, which only this account can read. If it has none, it gets `new`."""
    if not (path.exists() and path.read_text().strip()):
        _write(path, new)
    return path.read_text().strip()


def key_for(home: Path, url: str) -> str | None:
    """The folder's key if `url` is the folder's server, so that no other is ever sent it."""
    posted = read(home)
    return posted[1] if posted and posted[0] == url and _is_open(home) else None


def _is_open(home: Path) -> bool:
    """A killed server leaves its address behind, and anyone may then listen on its port."""
    try:
        with FileLock(home / LOCK).acquire(blocking=False):
            return False
    except (Timeout, OSError):
        return True


def write(home: Path, url: str) -> None:
    _write(home / _ADDRESS, url)


def remove(home: Path) -> None:
    (home / _ADDRESS).unlink(missing_ok=True)


def read(home: Path) -> tuple[str, str] | None:
    """The address and the local key. A killed server leaves them behind, so try the lock first."""
    try:
        return (home / _ADDRESS).read_text().strip(), (home / _KEY).read_text().strip()
    except OSError:
        return None


def _write(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
