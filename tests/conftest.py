import os
import time
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

from lorewell import Lorewell

from support.servers import over_http

# A test that uses one of these fixtures, however indirectly, gets the marker.
MARKER_OF_FIXTURE = {"broker": "broker", "secured_broker": "broker", "browser": "browser"}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings(tmp_path_factory):
    """A developer's own store, servers and Prefect profile are never touched."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("LOREWELL_", "PREFECT_"))]:
            patch.delenv(name)
        for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
            patch.delenv(name)  # They would switch on LangGraph's tracing.
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])
    # The longest file goes first, so that one worker is not left with it at the end.
    items.sort(key=lambda item: item.path.name != "test_production.py")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """As LOREWELL_HOME too, so that a client of this folder's server finds its key."""
    monkeypatch.setenv("LOREWELL_HOME", str(tmp_path / "store"))
    return tmp_path / "store"


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "reach" in metafunc.fixturenames and marked("both_ways") and not marked("embedded_only"):
        metafunc.parametrize("reach", ["embedded", "http"], indirect=True)


@pytest.fixture
def reach(request):
    """Gives an open store as it is, or as a client of a server for it."""
    return over_http if getattr(request, "param", None) == "http" else nullcontext


@pytest.fixture
def well(home, reach):
    with Lorewell(home, shards=1) as opened, reach(opened) as reached:
        yield reached


@pytest.fixture
def set_zone():
    """Sets the host's time zone for one test."""
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()
