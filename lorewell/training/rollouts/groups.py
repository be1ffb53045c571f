"""Plays a group of rollouts of one task, and gives each its advantage over the group's mean."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean, pstdev
from tempfile import TemporaryDirectory

from lorewell.client import Lorewell
from lorewell.schemas.training.rollouts import Group, Reward, Rollout, Task
from lorewell.training.rollouts.episode import Policy, play

# Keeps rewards that differ only by rounding from being blown up into advantages.
_LEAST_SPREAD = 1e-4


@contextmanager
def scratch_store() -> Iterator[Lorewell]:
    """A temporary store: never the user's own, whatever LOREWELL_HOME and LOREWELL_URL say."""
    with TemporaryDirectory() as home, Lorewell(home, shards=1, send_changes=False) as well:
        yield well


def roll_out(well: Lorewell, task: Task, policies: Sequence[tuple[str, Policy]]) -> Group:
    """One rollout for each named policy. List a sampled policy several times."""
    plays = [(name, *play(well, task, policy)) for name, policy in policies]
    totals = [reward.total for *_, reward in plays]
    mean, spread = fmean(totals), pstdev(totals) + _LEAST_SPREAD
    rollouts = (
        Rollout(policy=name, moves=moves, reward=reward, advantage=(reward.total - mean) / spread)
        for name, moves, reward in plays
    )
    return Group(task_id=task.id, rollouts=tuple(rollouts))


def mean_rewards(groups: Iterable[Group]) -> dict[str, Reward]:
    """The mean of each part of the reward, by policy."""
    rewards: defaultdict[str, list[Reward]] = defaultdict(list)
    for group in groups:
        for rollout in group.rollouts:
            rewards[rollout.policy].append(rollout.reward)
    return {
        policy: Reward(**{p: fmean(getattr(it, p) for it in own) for p in Reward.model_fields})
        for policy, own in rewards.items()
    }
