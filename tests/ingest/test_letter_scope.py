"""An edited dead letter stays with the tenant and the user that it came for."""

import pytest

from lorewell import InvalidInputError, Lorewell
from lorewell.schemas.events.rows import Row

from support.servers import served
from support.talk import BagEncoder, only

FIXED = {"user_id": "ana", "content": "I live in Porto."}
BAD_ROWS = {
    "invalid": FIXED | {"occurred_at": "whenever"},
    "no user": {"content": "I live in Porto."},
    "broken": '{"user_id": "ana", "content": "I live in Por',
    "broken, and naming another": '{"tenant": "bank", "user_id": "ana", "content": "I li',
}


@pytest.fixture
def store(home):
    with Lorewell(home, shards=1, encoder=BagEncoder()) as opened:
        yield opened


@pytest.fixture
def url(store):
    with served(store) as address:
        yield address


@pytest.fixture(params=["embedded", "http"])
def operator(request, store, url):
    with Lorewell(url, api_key=store.create_key("admin", tenant=None).secret) as remote:
        yield remote if request.param == "http" else store


@pytest.fixture
def letter_of(store, url):
    def send(row, **bound):
        key = store.create_key("publish", tenant="shop", **bound)
        with Lorewell(url, api_key=key.secret) as product:
            return only(product.ingest([row]).rejections).letter_id

    return send


def scopes(store):
    states = store._services.store.user_states()
    return [(each.scope.tenant, each.scope.user_id) for each in states]


@pytest.mark.parametrize("row", BAD_ROWS.values(), ids=BAD_ROWS)
def test_edit_lands_in_the_tenant_of_the_key_that_sent_the_row(store, operator, letter_of, row):
    letter = letter_of(row)
    with pytest.raises(InvalidInputError, match="another tenant"):
        operator.replay(letter, FIXED | {"tenant": "bank"})
    again = only(operator.replay(letter, FIXED | {"role": "wizard"}).rejections)
    assert operator.replay(again.letter_id, FIXED | {"tenant": "default"}).accepted == 1
    assert scopes(store) == [("shop", "ana")]


@pytest.mark.parametrize("row", [{"role": "wizard"}, '{"user_id": "ana", "content": "I li'])
def test_edit_lands_with_the_user_of_the_key_that_sent_the_row(store, operator, letter_of, row):
    letter = letter_of(row, user_id="sam")
    with pytest.raises(InvalidInputError, match="another user"):
        operator.replay(letter, FIXED)
    assert operator.replay(letter, {"content": "I live in Porto."}).accepted == 1
    assert scopes(store) == [("shop", "sam")]


def test_id_that_looks_like_a_card_number_is_kept_for_a_broken_row(store, letter_of):
    letter = letter_of("I live in Por", user_id="4111111111111111")
    assert store.replay(letter, {"content": "I live in Porto."}).accepted == 1
    assert scopes(store) == [("shop", "4111111111111111")]


def test_id_that_was_itself_the_fault_can_be_put_right(store):
    rounded = "user_id was rounded by a spreadsheet; format the column as text"
    store.ingest_rows([Row("a.csv", "row 2", FIXED | {"user_id": "1.2E+17"}, rounded)])
    assert store.replay(only(store.dead_letters()).id, FIXED).accepted == 1
    store.ingest([FIXED | {"tenant": " "}])
    assert store.replay(only(store.dead_letters()).id, FIXED).rejected == 1
    assert store.replay(only(store.dead_letters()).id, FIXED | {"tenant": "shop"}).accepted == 1
    assert sorted(scopes(store)) == [("default", "ana"), ("shop", "ana")]
