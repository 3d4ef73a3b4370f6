import stat
from pathlib import Path

import pytest
from redis import Redis

from scribblecut.errors import SetupError
from scribblecut.serve.private_redis import private_redis
from tests.support.service import eventually


@pytest.mark.parametrize("name", ["short", "a long name " * 12])
def test_it_is_private_and_durable_whatever_the_folder(tmp_path, name):
    with private_redis(tmp_path / name) as server:
        eventually(server.answers)
        config = Redis.from_url(server.url).config_get()
        socket = Path(config["unixsocket"])
        assert (config["port"], config["appendonly"], config["appendfsync"]) == (
            "0",
            "yes",
            "always",
        )
        for folder in (socket.parent, Path(config["dir"])):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not socket.exists()


def test_a_missing_server_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="install"), private_redis(tmp_path):
        pass


def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="--data-dir"), private_redis(tmp_path / "file"):
        pass
