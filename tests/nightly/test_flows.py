"""What flows/ lists is what runs. Prefect is imported late, once PREFECT_HOME is the tests' own."""

import inspect
from pathlib import Path

import pytest

from lorewell import InvalidInputError, Lorewell
from lorewell.cli.commands import serving

from support.fake_llm import FakeLLM
from support.feedback import Product
from support.talk import BagEncoder, said


class Recorder(list):
    def __call__(self, name, step):
        self.append(name)
        return step()


def test_nightly_flow_lists_the_steps_that_run_in_their_order(home):
    from lorewell.flows.nightly import STEPS

    with Lorewell(home, encoder=BagEncoder("old")) as well:
        well.ingest([said("2026-03-01", "I live in Ghent.")])
    ran = Recorder()
    with FakeLLM() as llm:
        every_cause = {"llm_url": llm.url, "llm_model": "m", "retention_days": 36_500}
        with Lorewell(home, encoder=BagEncoder("new"), runner=ran, **every_cause) as well:
            well.nightly()
    assert ran == list(STEPS)


def test_flywheel_flow_lists_the_steps_that_run_in_their_order(home):
    from lorewell.flows.flywheel import STEPS

    ran = Recorder()
    with Lorewell(home, encoder=BagEncoder(), runner=ran) as well:
        app = Product(well, "ana", past=["I live in Ghent."])
        app.judge(app.answer("Where do I live?", "You live in Ghent."), "like")
        ran.clear()
        well.flywheel()
    assert ran == list(STEPS)


def test_each_deployment_names_its_flow_and_a_clone_reads_the_same_file():
    from prefect.utilities.importtools import import_object

    from lorewell.flows import deploy

    for each in deploy.deployments():
        assert import_object(each["entrypoint"]).name == f"lorewell-{each['name']}"
    in_clone = Path(__file__).parents[2] / "prefect.yaml"
    assert in_clone.samefile(Path(deploy.__file__).with_name("prefect.yaml"))


def test_defaults_of_the_deploy_command_are_those_of_the_file():
    from lorewell.flows.deploy import deployments

    default = {
        name: it.default for name, it in inspect.signature(serving.deploy).parameters.items()
    }
    assert {each["work_pool"]["name"] for each in deployments()} == {default["pool"]}
    assert {each["name"]: each["schedules"] for each in deployments() if "schedules" in each} == {
        "drain": [{"interval": default["drain_every"]}],
        "nightly": [{"cron": default["cron"], "timezone": default["timezone"]}],
        "flywheel": [{"cron": default["flywheel_cron"], "timezone": default["timezone"]}],
    }


def test_deployed_run_does_not_make_a_store_in_its_temporary_folder(tmp_path, monkeypatch):
    from lorewell.flows.runner import opened

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT__RUNTIME__DEPLOYMENT__ID", "one")
    with pytest.raises(InvalidInputError, match="LOREWELL_URL"), opened():
        pass
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("LOREWELL_HOME", str(tmp_path / "store"))
    with opened() as well:
        assert well.status().events == 0
