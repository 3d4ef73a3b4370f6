"""The service's settings, from flags and from SCRIBBLECUT_* variables."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from redis.connection import parse_url

from scribblecut.core.methods import METHODS, check_installed
from scribblecut.errors import SetupError

_PREFIX = "SCRIBBLECUT_"
_YEAR = 365 * 24 * 3600


def split_list(text: str) -> list[str]:
    """The entries of a setting that holds several, between commas or spaces."""
    return text.replace(",", " ").split()


class Settings(BaseSettings):
    """Every setting of every role. docs/service.md says what each one does."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    grpc_port: int = Field(50051, ge=0, le=65535)
    http_port: int = Field(8080, ge=0, le=65535)
    metrics_port: int = Field(0, ge=0, le=65535)
    http_names: str = ""
    cvat_port: int | None = Field(None, ge=0, le=65535)
    cvat_host: str | None = None
    cvat_reply: Literal["shapes", "mask"] = "shapes"
    label_studio_url: str | None = None
    label_studio_token: SecretStr | None = None
    image_hosts: str = ""
    redis_url: SecretStr | None = None
    data_dir: Path = Path("~/.local/state/scribblecut")
    sync_writes: bool = True
    cpu_workers: int | None = Field(None, ge=0)
    gpu_workers: int | None = Field(None, ge=0)
    worker_device: Literal["auto", "cpu", "gpu"] = "auto"
    api_keys: SecretStr | None = None
    api_keys_file: Path | None = None
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    storage_roots: str = ""
    default_method: str = "auto"
    learned: bool = False
    models_dir: Path | None = None
    warm_up: bool = True
    max_calls: int = Field(64, ge=1, le=10**9)
    max_jobs: int = Field(10_000, ge=1, le=10**9)
    max_stored_mib: int = Field(1024, ge=1, le=10**6)
    cache_mib: int = Field(512, ge=0)
    idle_seconds: float = Field(30 * 60, ge=1, le=_YEAR)
    retention_seconds: float = Field(24 * 3600, ge=1, le=_YEAR)
    solve_seconds: float = Field(300, gt=0, le=_YEAR)
    drain_seconds: float = Field(20, ge=0, le=_YEAR)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "WARNING"

    @field_validator("redis_url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            try:
                parse_url(url.get_secret_value())  # type: ignore[no-untyped-call]
            except ValueError:  # Its message may hold a part of the password.
                raise ValueError(
                    "give redis://, rediss:// or unix://, and percent-encode any password"
                ) from None
        return url

    @field_validator("log_level", mode="before")
    @classmethod
    def _upper_case(cls, level: str) -> str:
        return level.upper()

    @field_validator("default_method")
    @classmethod
    def _check_method(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(f"choose from {', '.join(METHODS)}")
        return method

    def worker_methods(self, device: str) -> list[str]:
        """The methods that a worker offers. One that these settings ask for must be installed."""
        offered = []
        for name, method in METHODS.items():
            turned_on = bool(method.setting) and getattr(self, method.setting)
            if device not in method.devices:
                continue
            if turned_on or name == self.default_method:
                check_installed(name)
            elif method.setting or method.missing_packages():
                continue
            offered.append(name)
        return offered

    def required_redis_url(self) -> str:
        """The URL, for a role that starts no Redis of its own."""
        if self.redis_url is None:
            raise SetupError(
                f"no Redis is named; give --redis-url or {_PREFIX}REDIS_URL, "
                "or run `scribblecut serve`, which starts its own"
            )
        return self.redis_url.get_secret_value()

    def environment(self) -> dict[str, str]:
        """An environment that gives another process these settings, unseen in process lists."""
        others = {k: v for k, v in os.environ.items() if not k.upper().startswith(_PREFIX)}
        return others | {
            f"{_PREFIX}{name.upper()}": (
                value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            )
            for name, value in self
            if value is not None
        }


def load_settings(**flags: Any) -> Settings:
    """Read the settings. A flag that is not None wins over its variable."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        shown = "not usable" if name == "redis_url" else repr(problem["input"])
        raise SetupError(f"{name} ({_PREFIX}{name.upper()}) is {shown}: {problem['msg']}") from None
