"""Looking at a store's files as someone who found the disk would."""

import duckdb
import pytest


@pytest.fixture
def uncompressed(monkeypatch):
    """Compression hides text from a search of the bytes, whether it was erased or not."""
    connect = duckdb.connect

    def plainly(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("SET force_compression = 'uncompressed'")
        return connection

    monkeypatch.setattr(duckdb, "connect", plainly)


def on_disk(folder, text):
    """The names of the files that hold the text."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.name for path in files if text.encode() in path.read_bytes())
