"""One user under every spelling of their id, and stores that hold several spellings."""

import json
import unicodedata

import httpx2
import pytest

from lorewell import AccessError, Lorewell
from lorewell.schemas.events.event import Scope

from support.cluster import open_well, pair  # noqa: F401
from support.disk import uncompressed  # noqa: F401
from support.servers import bearer, served
from support.talk import only, said

pytestmark = pytest.mark.both_ways

JOSE = unicodedata.normalize("NFC", "José")
SPELLINGS = [("ana", " ana "), ("ana", "ana\u00a0"), (JOSE, unicodedata.normalize("NFD", JOSE))]


def lives(user_id, town="Porto", when="2025-01-01", **fields):
    return said(when, f"I live in {town}.", user_id=user_id, **fields)


def home_of(well, user_id, **options):
    return only(well.facts(user_id=user_id, **options)).object


@pytest.fixture
def as_before(monkeypatch):
    """Calls a function with ids taken as they are spelled, as earlier releases took them."""

    def call(work, *args, **kwargs):
        with monkeypatch.context() as patch:
            patch.setattr(Scope, "spellings", property(lambda scope: (scope,)), raising=False)
            return work(*args, **kwargs)

    return call


@pytest.mark.parametrize(("plain", "other"), SPELLINGS)
def test_spellings_of_an_id_are_one_user_on_every_way_in(well, tmp_path, plain, other):
    (table := tmp_path / "a.csv").write_text(f"user_id,content\n{other},Hello.\n")
    (lines := tmp_path / "a.jsonl").write_text(json.dumps(lives(other)))
    well.ingest_file(table)
    well.ingest_file(lines)
    well.ingest([lives(plain, "Ghent", "2025-02-01"), {"user_id": other}])
    well.ingest([json.dumps({"user_id": other})])
    assert well.status().users == 1
    assert home_of(well, plain) == home_of(well, other) == "Ghent"
    assert well.write_status(lives(other)["event_id"], user_id=other).state == "done"
    assert len([*well.export_lines(user_id=other)]) == 2
    receipt = well.erase(user_id=plain)
    assert (receipt.events, receipt.dead_letters) == (3, 2)
    assert well.ingest_file(lines).erased == 1


def test_case_and_inner_spaces_still_tell_users_apart(well):
    well.ingest([lives(user_id) for user_id in ("ana", "Ana", "a na", "ａｎａ")])
    assert well.status().users == 4


def test_tenants_and_spaces_follow_the_same_rule(well):
    well.grant(" family", user_id="ana ", tenant=" shop")
    assert only(well.grants("family ", tenant="shop ")).user_id == "ana"
    assert well.ingest([lives(" ana", space="family ", tenant="shop ")]).accepted == 1
    assert home_of(well, "ana", space="family", tenant="shop") == "Porto"
    assert well.erase(user_id="ana", tenant="shop").events == 1


@pytest.mark.parametrize("part", ["session_id", "event_id"])
def test_erasure_finds_a_session_or_an_event_however_it_was_spelled(well, part):
    well.ingest([lives("ana", **{part: " x1 "}), lives("ana", "Ghent", "2024-01-01")])
    assert well.erase(user_id="ana", **{part: "x1"}).events == 1
    assert home_of(well, "ana") == "Ghent"


@pytest.mark.parametrize("erased_as", ["ana", " ana ", "ana "])
def test_user_stored_under_another_spelling_stays_reachable_and_erasable(
    well, as_before, erased_as
):
    old = [lives(" ana "), lives("ana", "Oslo"), lives("banana")]
    as_before(well.ingest, old)
    assert well.ingest([*old, lives(" ana ", "Ghent", "2025-02-01")]).accepted == 1
    assert (home_of(well, " ana "), home_of(well, "ana")) == ("Ghent", "Oslo")
    assert well.erase(user_id=erased_as).events == 3
    assert (well.ingest(old).erased, well.status().users) == (2, 1)


def test_user_erased_under_another_spelling_stays_erased(well, as_before):
    as_before(well.ingest, [lives(" ana ")])
    as_before(well.erase, user_id=" ana ")
    assert well.ingest([lives(" ana ")]).erased == 1


@pytest.mark.embedded_only
def test_key_takes_any_spelling_of_its_own_user_and_no_other(well):
    key = well.create_key(["publish", "read"], tenant=" shop", user_id="ana ")
    with served(well) as url, Lorewell(url, api_key=key.secret) as remote:
        assert remote.ingest([lives(" ana", tenant="shop ")]).accepted == 1
        event = lives(" ana ", "Ghent", "2025-02-01")
        httpx2.post(f"{url}/v1/ingest", json={"events": [event]}, headers=bearer(key))
        assert home_of(remote, " ana ") == home_of(well, "ana", tenant="shop") == "Ghent"
        with pytest.raises(AccessError):
            remote.facts(user_id="Ana")


@pytest.mark.embedded_only
@pytest.mark.parametrize("bound", [{"tenant": " shop"}, {"tenant": "shop", "user_id": " ana"}])
def test_key_made_for_another_spelling_gains_no_access(well, bound):
    well.ingest([lives("ana", tenant="shop")])
    key = well.create_key(["read", "admin"], tenant="shop")
    well.put_key(key.key.model_copy(update=bound))
    with served(well) as url, Lorewell(url, api_key=key.secret) as remote:
        assert remote.facts(user_id=" ana") == []
        assert remote.erase(user_id=" ana").events == 0


@pytest.mark.embedded_only
def test_several_servers_find_old_and_new_spellings(pair, as_before):  # noqa: F811
    old, new = ([f" {name}{number}" for number in range(6)] for name in ("old", "new"))
    as_before(pair.well.ingest, map(lives, old))
    pair.move(1, "b")
    pair.well.ingest(lives(user_id, "Ghent", "2025-02-01") for user_id in old + new)
    for user_id in old + new:
        assert home_of(pair.well, user_id) == "Ghent"
        assert len([*pair.well.export_lines(user_id=user_id)]) == 2
        assert pair.well.erase(user_id=user_id.strip()).events == 1 + (user_id in old)
