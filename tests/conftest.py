import os

import pytest
from hypothesis import HealthCheck, settings

import nova_ray
from tests.builds import Builds
from tests.mock_model import MockServer
from tests.projects import Nova

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Started early, so that no worker ends alone.
SLOW = ("test_server", "test_studio", "test_cluster", "test_feature", "test_build", "test_setup", "test_flowfiles")
QUICK = nova_ray.ModelSettings(backoff=0.002)


@pytest.fixture(scope="session", autouse=True)
def server():
    """Every test talks to this mock, whatever keys and settings the developer has."""
    with pytest.MonkeyPatch.context() as patch, MockServer() as mock:
        for name in [name for name in os.environ if name.startswith("NOVA_") and name != "NOVA_CACHE"]:
            patch.delenv(name)
        for name, value in mock.env.items():
            patch.setenv(name, value)
        yield mock
        mock.shutdown()


@pytest.fixture(scope="session")
def runtime(tmp_path_factory, server):
    with nova_ray.connect(home=(home := tmp_path_factory.mktemp("home")), project=home, settings=QUICK) as connected:
        yield connected


@pytest.fixture(scope="session")
def sandbox():
    with nova_ray.Sandbox() as box:
        yield box


@pytest.fixture
def nova(tmp_path, sandbox):
    return Nova(tmp_path, SPT_NOENV="1")  # keeps Ray's process titles from overwriting the environment


@pytest.fixture
def builds(runtime, server, tmp_path, monkeypatch):
    monkeypatch.setenv("NOVA_HOME", str(runtime.store.home))
    return Builds(runtime, server, tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file runs on one worker. So does all of tests/sandbox, whose tests count this machine's VMs."""
    items.sort(key=lambda item: (item.path.parent.name != "sandbox", item.path.stem not in SLOW))
    for item in items:
        item.add_marker(pytest.mark.xdist_group("sandbox" if item.path.parent.name == "sandbox" else item.path.stem))
