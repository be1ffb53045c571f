"""Memories that several users or agents share."""

import pytest

from lorewell import AccessError

from support.talk import only, said, texts

pytestmark = pytest.mark.both_ways

ANA = said("2026-03-02", "I live in Ghent.", user_id="ana", space="family", event_id="e1")
BEN = said("2026-03-03", "I live in Porto.", user_id="ben", space="family", event_id="e1")


@pytest.fixture
def family(well):
    for member in ("ana", "ben"):
        well.grant("family", user_id=member)
    assert well.ingest([ANA, BEN, said("2026-03-04", "I keep bees.", user_id="ana")]).accepted == 3
    return well


def shared(well, user_id="ben"):
    return texts(well.facts(user_id=user_id, space="family"))


def test_members_see_what_was_shared_and_who_said_it_and_nothing_else(family):
    assert shared(family) == ["ana lives in Ghent.", "ben lives in Porto."]
    best = family.recall("where does ana live?", user_id="ben", space="family").items[0]
    assert only(family.sources(best.id, user_id="ben", space="family")).user_id == "ana"
    assert family.facts(user_id="ben") == family.facts(user_id="family") == []
    assert family.write_status("e1", user_id="ana", space="family").state == "done"
    assert family.ingest([ANA]).duplicates == 1
    assert not family.nightly().held


def test_nothing_is_read_or_written_without_a_grant(family):
    for stranger in ({"user_id": "cy"}, {"user_id": "ana", "tenant": "other"}):
        with pytest.raises(AccessError):
            family.recall("Ghent", space="family", **stranger)
    family.grant("family", user_id="cy", write=False)
    assert len(shared(family, "cy")) == 2
    refused = only(family.ingest([ANA | {"user_id": "cy"}]).rejections)
    assert "grant" in refused.cause
    family.grant("family", user_id="cy")
    assert family.replay(refused.letter_id).accepted == 1
    family.revoke("family", user_id="cy")
    with pytest.raises(AccessError):
        shared(family, "cy")


@pytest.mark.parametrize("dated", [True, False])
def test_erasing_a_user_takes_their_contributions_for_good(family, dated):
    family.nightly()
    family.revoke("family", user_id="ana")
    assert family.erase(user_id="ana").events == 2
    assert shared(family) == ["ben lives in Porto."]
    assert b"Ghent" not in b"".join(family.export_lines())
    replay = family.ingest([ANA if dated else ANA | {"occurred_at": None}])
    assert (replay.erased, family.dead_letters()) == (1, [])


def test_erasure_takes_the_grants_of_a_user_and_only_the_event_that_is_named(family):
    assert family.erase(user_id="ben", event_id="e1").events == 1
    assert shared(family) == ["ana lives in Ghent."]
    family.erase(user_id="ben")
    assert [grant.user_id for grant in family.grants()] == ["ana"]


def test_contribution_is_erased_by_the_id_that_the_space_shows(family):
    cited = only(family.facts(user_id="ben", space="family")[0].sources)
    assert family.write_status(cited, user_id="ana", space="family").state == "done"
    assert family.erase(user_id="ben", event_id=cited).events == 0
    assert family.erase(user_id="ana", event_id=cited).events == 1
    assert shared(family) == ["ben lives in Porto."]
    assert family.ingest([ANA]).erased == 1
