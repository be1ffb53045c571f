"""A tenant's ranker is refitted, tried on held-out users, and can be rolled back."""

import random

import numpy as np
import pytest

from lorewell import InvalidInputError, Lorewell
from lorewell.core.flywheel import refit
from lorewell.http.backend.shard_moves import move_shard
from lorewell.recall.ranking.models import UNFITTED
from lorewell.recall.ranking.network import Features, Ranker

from support.servers import served, share_key
from support.talk import BagEncoder, only, said

TOPICS = ["boiler", "garden", "violin", "passport", "bicycle", "sourdough", "mortgage", "kayak"]


def talk(user_id, tenant="default"):
    """On each topic, the user's own turns match best. The assistant's advice is what they want."""
    for day, topic in enumerate(TOPICS, start=1):
        turns = [("user", f"{topic} trouble{'!' * n}") for n in range(1 + day % 3)]
        turns.append(("assistant", f"For {topic} trouble, ring shop number {day} in the morning."))
        for minute, (role, text) in enumerate(turns):
            yield said(f"2026-01-0{day}T09:0{minute}", text, role, user_id, tenant=tenant)


def advice(items):
    return next(item for item in items if "ring shop" in item.text)


def like(well, users, choose=advice, times=1):
    likes = []
    for user_id in users:
        for topic in TOPICS * times:
            found = well.recall(f"{topic} trouble", user_id=user_id, k=5)
            liked = {"target": found.id, "memory_ids": [choose(found.items).id]}
            likes.append({"kind": "feedback", "user_id": user_id, "signal": "like", **liked})
    well.ingest(likes)


def place(well, **scope):
    items = well.recall("kayak trouble", user_id="newcomer", **scope).items
    return items.index(advice(items))


USERS = [f"u{number}" for number in range(5)]


@pytest.fixture
def well(home):
    with Lorewell(home, shards=2, encoder=BagEncoder(), ranker="unfitted") as opened:
        opened.ingest(event for user_id in (*USERS, "newcomer") for event in talk(user_id))
        yield opened


def test_likes_improve_recall_for_others_of_that_tenant_until_it_is_rolled_back(well):
    well.ingest(talk("newcomer", "other"))
    before = place(well)
    like(well, USERS)
    trial = only(well.flywheel().trials)
    assert (trial.promoted, trial.users, trial.recalls) == (True, 5, 40)
    assert place(well) == 0 < before == place(well, tenant="other")
    assert only(well.rankers().versions).trial == trial
    assert well.flywheel().trials == ()

    well.roll_back_ranker()
    well.ingest([said("2026-02-01", "Hello.", user_id="u0")])
    assert well.flywheel().trials == ()
    assert (well.rankers().serving, place(well)) == (0, before)
    well.roll_back_ranker(1)
    assert place(well) == 0
    with pytest.raises(InvalidInputError, match="versions"):
        well.roll_back_ranker(2)


def test_random_feedback_promotes_nothing_even_with_a_hostile_user(well):
    like(well, USERS[1:], random.Random(0).choice)
    like(well, USERS[:1], lambda items: items[-1], times=10)
    assert not only(well.flywheel().trials).promoted
    assert (well.rankers().serving, well.rankers().last_trial.users) == (0, 5)


def test_one_user_cannot_change_the_ranker_and_those_who_opted_out_do_not_count(well):
    like(well, USERS[:1], times=5)
    like(well, USERS[1:])
    for user_id in USERS[1:]:
        well.opt_out(user_id=user_id)
    trial = only(well.flywheel().trials)
    assert (trial.promoted, trial.users) == (False, 1)


def test_servers_pool_their_evidence_and_serve_one_ranker(well, tmp_path, monkeypatch):
    share_key(well, monkeypatch)
    with (
        served(well) as first,
        Lorewell(tmp_path / "second", shards=2, encoder=BagEncoder(), ranker="unfitted") as other,
        served(other, first) as second,
        Lorewell(f"{first},{second}") as both,
    ):
        move_shard(both.cluster, 1, second)
        like(both, USERS)
        report = both.flywheel()
        assert (only(report.trials).users, len(report.datasets)) == (5, 2)
        assert well.rankers().serving == other.rankers().serving == 1
        assert only(both.measures()).tools.recalls == 40
        assert both.erase(user_id="u0").training_rows > 0
        both.note_model("m", folder=only(well.datasets()).folder)
        move_shard(both.cluster, 0, second)
        assert any(both.erase(user_id=user_id).models for user_id in USERS)
        assert only(well.datasets()).users == {}


def cases(seed, like, users=6, recalls=30):
    """`like` is given the true merit of each item, in the order of a ranker that half knows it."""
    chance = np.random.default_rng(seed)
    for user in range(users):
        for _ in range(recalls):
            signals = chance.normal(size=(10, 8))
            signals = signals[np.argsort(-signals[:, 0])]
            approval = np.eye(10)[like(signals[:, 0] + signals[:, 1], chance, user)]
            yield refit.Case(str(user), signals, signals[:, 0], approval, is_recent=True)


def by_position(merit, chance, user):
    looked_at = 1 / np.arange(1, 11)
    return chance.choice(10, p=looked_at / looked_at.sum())


def anywhere(merit, chance, user):
    return chance.integers(10)


def far_down(merit, chance, user):
    return chance.integers(5, 10)


@pytest.mark.parametrize("like", [by_position, anywhere, far_down, lambda *_: 9])
def test_feedback_that_knows_nothing_never_wins(like):
    assert not any(refit.held_out([*cases(seed, like)]).is_a_win for seed in range(10))


def test_flood_from_one_user_weighs_no_more_than_a_busy_user():
    honest = [*cases(0, lambda merit, chance, user: merit.argmax())]
    flood = cases(1, lambda merit, chance, user: merit.argmin(), users=1, recalls=3000)
    assert refit.fit([*honest, *(case._replace(user="x") for case in flood)]).linear[1] > 0


def test_like_far_down_counts_for_more_than_one_at_the_top():
    def liking(signal, rank):
        signals = np.zeros((10, 2))
        signals[rank, signal] = 1
        return refit.Case("u", signals, np.zeros(10), np.eye(10)[rank], is_recent=True)

    top, far_down = refit.fit([liking(0, 0), liking(1, 9)] * 20).linear
    assert far_down > 2 * top > 0


def test_adjusted_weights_give_the_fitted_scores_at_the_old_level():
    names = (*UNFITTED.signals[:7], "a new signal")
    base = UNFITTED.model_copy(
        update={"hidden": (UNFITTED.linear,), "hidden_bias": (0,), "output": (1,)}
    )

    def odds(weights, case):
        return Ranker(weights).log_odds(Features(names, case.signals.T))

    found = [c._replace(base=odds(base, c)) for c in cases(0, lambda merit, *_: merit.argmax())]
    adjustment = refit.fit(found)
    after = np.array([odds(adjustment.applied(base, names), case) for case in found])
    assert after == pytest.approx(np.array([adjustment.log_odds(c) for c in found]), abs=0.01)
    assert after.mean() == pytest.approx(np.mean([case.base for case in found]), abs=0.01)
