"""Runs `lorewell episodes`: makes tasks, rolls them out and writes the training data."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lorewell.infra.llm.meter import Meter
from lorewell.infra.llm.tool_model import Chat
from lorewell.infra.progress import tracked
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.training.rollouts import EpisodesReport, Group, RolloutOptions
from lorewell.settings import Settings
from lorewell.training.rollouts.episode import Policy, definitions
from lorewell.training.rollouts.export import claim, export
from lorewell.training.rollouts.generated_tasks import generate
from lorewell.training.rollouts.groups import mean_rewards, roll_out, scratch_store
from lorewell.training.rollouts.labelled_tasks import from_folder
from lorewell.training.rollouts.llm_policy import Sampled
from lorewell.training.rollouts.scripted_policies import SCRIPTED
from lorewell.wiring import llm_client


def run(options: RolloutOptions, folder: Path, settings: Settings) -> EpisodesReport:
    """A failure, the token cap or Ctrl-C ends it early, and the finished groups are written."""
    if options.source:
        tasks, unusable = from_folder(
            options.source, options.tasks, options.seed, settings.date_order
        )
    else:
        tasks, unusable = generate(options.tasks, options.seed), 0
    claim(folder)
    meter, problem = Meter(settings.llm_token_cap), None
    groups: list[Group] = []
    with scratch_store() as well, _policies(options, settings, meter) as policies:
        tools = definitions(well)
        try:
            for task in tracked(tasks, "Rolling out", lambda: len(tasks)):
                groups.append(roll_out(well, task, policies))
        except (LorewellError, KeyboardInterrupt) as error:
            if not groups:
                raise
            problem = str(error) or "Interrupted."
    return EpisodesReport(
        folder=folder,
        tasks=len(groups),
        unusable_questions=unusable,
        scripted=policies[0][0] in SCRIPTED,
        rewards=mean_rewards(groups),
        rows=export(groups, tools, folder),
        llm_tokens=meter.tokens,
        problem=problem,
    )


@contextmanager
def _policies(
    options: RolloutOptions, settings: Settings, meter: Meter
) -> Iterator[list[tuple[str, Policy]]]:
    chat = None if options.scripted else llm_client(Chat, settings)
    if chat is None:
        yield list(SCRIPTED.items())
        return
    with closing(chat):
        yield [("llm", Sampled(chat, meter, options.temperature))] * options.group
