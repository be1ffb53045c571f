"""What earlier releases stored opens whole. Each archive has a store and its export."""

import json
import tarfile

import pytest

from lorewell import Lorewell
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.procedures import Wording
from lorewell.schemas.ranker import Lineage

from support.paths import ROOT
from support.talk import about, only, said

WHEN = "2026-01-01T00:00:00Z"


@pytest.fixture(params=sorted((ROOT / "tests" / "formats").glob("*.tar.xz")), ids=lambda p: p.name)
def old(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def holds(now, then):
    """Later formats may add fields, but lose none."""
    if isinstance(then, dict):
        return all(holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def check_whole(well, old):
    then = json.loads((old / "export.jsonl").read_text().splitlines()[1])
    assert holds(json.loads([*well.export_lines(user_id="ana")][1]), then)
    assert "Ghent" in well.recall("where do I live?", user_id="ana").items[0].text
    assert about("sesame", well, "ana").pinned


def test_store_opens_whole_and_its_feedback_is_learnt_from(old):
    with Lorewell(old / "store") as well:
        check_whole(well, old)
        assert only(well.grants()).space == "family"
        assert well.ingest([said("2025-01-01", "I keep bees.", user_id="zed")]).erased == 1
        assert well.rankers(tenant="acme").serving == 1
        assert well._services.store.lineages.of("acme").weights[1].bias == -8
        well.flywheel()
        assert only(well.datasets()).rows["sft"] == {"train": 1}


def test_backfill_reads_an_old_store_anew_and_keeps_its_edits(old):
    with Lorewell(old / "store") as well:
        well.correct(about("Ghent", well, "ana").id, "I live in Lisbon.", user_id="ana")
        deleted = [f.text for f in well.facts(user_id="ana", history=True) if f.status == "deleted"]
        assert well.backfill(user_id="ana").claims_reworded
        current = well.facts(user_id="ana")
        assert [fact.object for fact in current if fact.predicate == "lives_in"] == ["Lisbon"]
        assert about("sesame", well, "ana").pinned
        assert not {*deleted} & {fact.text for fact in current}
        assert well.nightly().held == ()


def test_export_is_imported_whole(old):
    with Lorewell(old / "new", shards=1) as well:
        assert well.import_file(old / "export.jsonl").users == 1
        check_whole(well, old)


@pytest.mark.parametrize(
    ("model", "stored", "field"),
    [
        (Lineage, {"reign": 3}, "ranker_epoch"),
        (
            LoggedRecall,
            {"reign": 3, "id": "r", "at": WHEN, "query": "", "seconds": 0, "items": []},
            "ranker_epoch",
        ),
        (
            Wording,
            {"graves": ["a"], "text": "t", "evidence": [], "learnt_at": WHEN},
            "tombstone_ids",
        ),
    ],
)
def test_renamed_field_is_read_and_written_under_its_stored_name(model, stored, field):
    name, value = next(iter(stored.items()))
    read = model.model_validate_json(json.dumps(stored))
    assert getattr(read, field)
    assert json.loads(read.model_dump_json())[name] == value
