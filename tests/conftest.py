import inspect
import os
import time
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

from lorewell import Lorewell

from support.servers import over_http

RUN_BOTH_WAYS = {
    f"test_{name}"
    for name in ("edits", "client", "erasure", "facts", "flywheel", "ingest", "nightly", "spaces")
}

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
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that one worker is not left with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_production.py")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "store"


def pytest_generate_tests(metafunc):
    """The client's own tests run against a folder and against an owner, but for the few that
    reach inside the store or break it."""
    if "reach" in metafunc.fixturenames and metafunc.module.__name__ in RUN_BOTH_WAYS:
        source = inspect.getsource(metafunc.cls or metafunc.function)
        if "._services" not in source and "RuntimeError" not in source:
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
