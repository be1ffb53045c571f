"""The ingest flow, run as a worker runs a deployment, on a real Prefect server."""

import subprocess
import sys

import pytest
from production import own_variables, prefect_at

from lorewell import Lorewell

pytestmark = pytest.mark.prefect

RUN_TWICE = """
import sys
from prefect import get_client
from prefect.flow_engine import run_flow
from lorewell.flows.pipeline import ingest_flow

with get_client(sync_client=True) as client:
    deployment = client.create_deployment(client.create_flow(ingest_flow), "ingest")
    given = {"files": [sys.argv[1]], "user_id": "wilhelmina", "member": "wilhelmina k"}
    for _ in range(2):
        run = client.create_flow_run_from_deployment(deployment, parameters=given)
        state = run_flow(ingest_flow, flow_run=run, parameters=given, return_type="state")
        stored = client.read_flow_run(run.id)
        print(state.type.value, "wilhelmina" in stored.model_dump_json())
        given = stored.parameters
"""


def test_run_takes_the_users_id_out_of_prefect_and_its_copy_is_refused(home, tmp_path):
    (file := tmp_path / "chat.jsonl").write_text('{"content": "I keep bees."}')
    with prefect_at(tmp_path) as url:
        variables = own_variables(tmp_path) | {"PREFECT_API_URL": url, "LOREWELL_HOME": str(home)}
        command = [sys.executable, "-c", RUN_TWICE, file]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["COMPLETED False", "FAILED False"], done.stderr
    with Lorewell(home) as well:
        assert (well.status().users, len(well.facts(user_id="wilhelmina"))) == (1, 1)
