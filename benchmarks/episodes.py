"""How the reward ranks the scripted policies.

.venv/bin/python benchmarks/episodes.py ../shared/data/locomo
"""

import argparse
from pathlib import Path
from statistics import fmean, stdev

from lorewell.training.rollouts.generated_tasks import generate
from lorewell.training.rollouts.groups import mean_rewards, roll_out, scratch_store
from lorewell.training.rollouts.labelled_tasks import from_folder
from lorewell.training.rollouts.scripted_policies import SCRIPTED, StoreEverything


class StoreEveryTurn(StoreEverything):
    """A stronger baseline: stores every turn except pasted texts, which are plainly worthless."""

    def store(self, turn, results):
        return [] if "\n>" in turn else super().store(turn, results)


def report(name, tasks):
    policies = [*SCRIPTED.items(), ("store-all-but-pastes", StoreEveryTurn())]
    with scratch_store() as well:
        groups = [roll_out(well, task, policies) for task in tasks]
    print(f"\n{name}, {len(tasks)} tasks")
    for at, (policy, reward) in enumerate(mean_rewards(groups).items()):
        parts = "  ".join(f"{part} {value:.3f}" for part, value in reward.model_dump().items())
        leads = [it.rollouts[0].reward.total - it.rollouts[at].reward.total for it in groups]
        error = 1.96 * stdev(leads) / len(leads) ** 0.5
        wins = sum(lead > 0 for lead in leads)
        against = f"  lead {fmean(leads):.3f} ± {error:.3f}  wins {wins}" if at else ""
        print(f"{policy:22}{parts}{against}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="as `lorewell eval` takes them")
    parser.add_argument("--tasks", type=int, default=100)
    options = parser.parse_args()
    report("generated, one from each seed", [generate(1, seed)[0] for seed in range(options.tasks)])
    for folder in options.folders:
        tasks, unusable = from_folder(folder, options.tasks, seed=0)
        report(f"{folder.name} ({unusable} questions unusable)", tasks)


if __name__ == "__main__":
    main()
