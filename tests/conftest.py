import os
import time

import pytest
from hypothesis import HealthCheck, settings

from lorewell import Lorewell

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


@pytest.fixture
def home(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def well(home):
    with Lorewell(home, shards=1) as opened:
        yield opened


@pytest.fixture
def set_zone():
    """Sets the host's time zone for one test."""
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()
