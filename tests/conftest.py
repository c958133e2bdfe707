import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import CORPUS, missing

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if os.name != "posix" and (marker := item.get_closest_marker("posix")):
        pytest.skip(marker.args[0])
    if item.get_closest_marker("corpus") and not CORPUS.is_dir():
        missing(f"the corpus ({CORPUS})")
