import os

import pytest

from scribblecut.errors import SetupError
from scribblecut.settings import load_settings


def test_a_flag_beats_a_variable_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("SCRIBBLECUT_GRPC_PORT", "1")
    monkeypatch.setenv("SCRIBBLECUT_HTTP_PORT", "2")
    settings = load_settings(grpc_port=0, http_port=None)
    assert (settings.grpc_port, settings.http_port, settings.host) == (0, 2, "127.0.0.1")


def test_settings_reach_another_process_unchanged(monkeypatch):
    given = load_settings(redis_url="redis://:pass@localhost:1/2", data_dir="a b", cpu_workers=0)
    monkeypatch.setattr(os, "environ", given.environment())
    assert load_settings() == given


def test_a_bad_value_is_named_with_its_limit():
    with pytest.raises(SetupError, match=r"SCRIBBLECUT_GRPC_PORT\) is 70000.*65535"):
        load_settings(grpc_port=70000)


def test_a_password_is_never_shown():
    assert "hunter2" not in repr(load_settings(redis_url="redis://:hunter2@localhost"))
    for url in ("http://:hunter2@localhost", "redis://:hunter2/x@localhost", "redis://:hunter2#@a"):
        with pytest.raises(SetupError, match="redis://") as raised:
            load_settings(redis_url=url)
        assert "hunter2" not in str(raised.value)
