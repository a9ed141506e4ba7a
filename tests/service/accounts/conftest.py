import pytest
import yaml

from support.two_accounts import ACCOUNTS, KEYS, seed, start_worker


@pytest.fixture
def both(world, tmp_path, monkeypatch):
    """A caller with the file and no key, and a worker for both accounts."""
    seed(world.sim)
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    path = tmp_path / "accounts.yaml"
    path.write_text(yaml.safe_dump({"accounts": ACCOUNTS}))
    world.restart(MOORAGE_CONFIG=str(path), IBMCLOUD_API_KEY="")
    start_worker(world)
    return world
