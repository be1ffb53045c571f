"""Retention: raw events go, and their facts stay."""

import pytest

from lorewell import Lorewell

from support.disk import on_disk, uncompressed  # noqa: F401
from support.talk import BagEncoder, about, at, said, texts

NIGHT = at("2026-03-20")
TALK = [
    said("2026-01-05T09:00", "I'm allergic to sesame. What is ZEBRA-7731?", session_id="s1"),
    said("2026-01-05T09:01", "I live in Porto.", session_id="s1"),
    said("2026-01-05T09:02", "I keep bees.", session_id="s1"),
    said("2026-03-15T09:00", "I play the oboe."),
]


@pytest.fixture
def well(home, uncompressed):  # noqa: F811
    with Lorewell(home, shards=1, encoder=BagEncoder(), retention_days=30) as opened:
        opened.ingest(TALK)
        assert opened.nightly(at("2026-01-06")).expired_events == 0
        yield opened


def test_nothing_expires_by_default(home):
    with Lorewell(home, shards=1, encoder=BagEncoder()) as well:
        well.ingest(TALK)
        assert well.nightly(at("2036-01-01")).expired_events == 0


def test_old_words_leave_the_disk_and_their_facts_stay(well, home):
    well.pin(about("sesame", well).id, user_id="u1")
    well.delete(about("bees", well).id, user_id="u1")
    before = [(f.id, f.text, f.sources, f.pinned) for f in well.facts(user_id="u1")]
    assert on_disk(home, "ZEBRA")
    assert on_disk(home, "I live in Porto")
    report = well.nightly(NIGHT)
    assert (report.expired_events, report.held) == (3, ())
    assert not any(gate.failures for gate in report.gates if gate.blocking)
    assert on_disk(home, "ZEBRA") == on_disk(home, "I live in Porto") == []
    assert [(f.id, f.text, f.sources, f.pinned) for f in well.facts(user_id="u1")] == before
    assert "sesame" in well.recall("allergic", user_id="u1").context

    assert well.ingest(TALK).duplicates == len(TALK)
    assert well.nightly(NIGHT).users == 0
    well.ingest([said("2026-03-19", "I moved to Ghent.")])
    assert about("Porto", well, history=True).status == "superseded"


def test_carried_facts_survive_an_export_and_can_be_erased(well, tmp_path):
    well.nightly(NIGHT)
    well.export(tmp_path / "all.jsonl")
    with Lorewell(tmp_path / "other", shards=1, encoder=BagEncoder()) as other:
        other.import_file(tmp_path / "all.jsonl")
        assert (other.ingest(TALK).accepted, other.nightly(NIGHT).held) == (0, ())
    assert well.erase(user_id="u1", session_id="s1").facts >= 3
    assert texts(well.facts(user_id="u1")) == [about("oboe", well).text]
    assert well.ingest(TALK).accepted == 0
