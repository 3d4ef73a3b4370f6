"""The commands that run the service: all of it, or one role for a cluster."""

import os
from pathlib import Path
from typing import Annotated

import typer

Host = Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")]
GrpcPort = Annotated[
    int | None, typer.Option(help="Port for gRPC; 0 takes a free one.", show_default="50051")
]
HttpPort = Annotated[
    int | None,
    typer.Option(
        help="Port for the playground, Label Studio and /metrics; 0 takes a free one.",
        show_default="8080",
    ),
]
CvatPort = Annotated[
    int | None, typer.Option(help="Also serve CVAT on this port, which takes no key.")
]
CvatHost = Annotated[str | None, typer.Option(help="Its address.", show_default="that of --host")]
LabelStudioUrl = Annotated[
    str | None,
    typer.Option(
        help="Label Studio, to fetch images from. Its token goes in SCRIBBLECUT_LABEL_STUDIO_TOKEN."
    ),
]
RedisUrl = Annotated[
    str | None,
    typer.Option(
        help="The Redis to use: redis://, rediss:// or unix://. "
        "Give one that has a password in SCRIBBLECUT_REDIS_URL instead."
    ),
]
ApiKeysFile = Annotated[
    Path | None, typer.Option(help="A file of API keys, one to a line. Every call then needs one.")
]
AllowAnonymous = Annotated[
    bool | None,
    typer.Option(
        "--allow-anonymous", help="Listen beyond loopback although there are no API keys."
    ),
]
StorageRoots = Annotated[
    str | None,
    typer.Option(help="Folders and URLs, between commas, that batches may read and write."),
]
Learned = Annotated[
    bool | None,
    typer.Option("--learned", help="Offer the method learned. This downloads its models."),
]
DefaultMethod = Annotated[
    str | None, typer.Option(help="For calls that name no method.", show_default="auto")
]
TlsCert = Annotated[
    Path | None, typer.Option(help="The PEM certificate chain of the gRPC and HTTP ports.")
]
TlsKey = Annotated[Path | None, typer.Option(help="Its PEM private key.")]
TlsClientCa = Annotated[
    Path | None, typer.Option(help="Let in only clients whose certificates this authority signed.")
]


def serve(
    context: typer.Context,
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
    cvat_port: CvatPort = None,
    cvat_host: CvatHost = None,
    label_studio_url: LabelStudioUrl = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            help="Folder for the private Redis.", show_default="~/.local/state/scribblecut"
        ),
    ] = None,
    cpu_workers: Annotated[
        int | None, typer.Option(help="Workers on the CPU.", show_default="one for each core")
    ] = None,
    gpu_workers: Annotated[
        int | None, typer.Option(help="Workers on GPUs.", show_default="one for each GPU")
    ] = None,
    learned: Learned = None,
    default_method: DefaultMethod = None,
    redis_url: RedisUrl = None,
    storage_roots: StorageRoots = None,
    api_keys_file: ApiKeysFile = None,
    allow_anonymous: AllowAnonymous = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_client_ca: TlsClientCa = None,
) -> None:
    """Run the whole service on this machine: Redis, the gateway and the workers."""
    from scribblecut.serve.supervisor import run_service
    from scribblecut.settings import load_settings

    run_service(load_settings(**context.params))


def gateway(
    context: typer.Context,
    redis_url: RedisUrl = None,
    host: Host = None,
    grpc_port: GrpcPort = None,
    http_port: HttpPort = None,
    cvat_port: CvatPort = None,
    cvat_host: CvatHost = None,
    label_studio_url: LabelStudioUrl = None,
    default_method: DefaultMethod = None,
    storage_roots: StorageRoots = None,
    api_keys_file: ApiKeysFile = None,
    allow_anonymous: AllowAnonymous = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    tls_client_ca: TlsClientCa = None,
) -> None:
    """Run one gateway: it takes gRPC calls and hands them to workers through Redis."""
    _become("gateway", **context.params)


def worker(
    redis_url: RedisUrl = None,
    storage_roots: StorageRoots = None,
    device: Annotated[
        str | None,
        typer.Option(help="cpu, gpu, or auto for the GPU if there is one.", show_default="auto"),
    ] = None,
    learned: Learned = None,
    host: Host = None,
    metrics_port: Annotated[
        int | None, typer.Option(help="Port for /metrics, once warm.", show_default="a free one")
    ] = None,
) -> None:
    """Run one worker: it solves one job at a time, on one core or one GPU."""
    flags = {"redis_url": redis_url, "storage_roots": storage_roots, "worker_device": device}
    _become("worker", **flags, learned=learned, host=host, metrics_port=metrics_port)


def _become(role: str, **flags: object) -> None:
    """Replace this process with the role's, so that signals reach it directly."""
    from scribblecut.serve.processes import module_command, role_environment
    from scribblecut.settings import load_settings

    command = module_command(f"scribblecut_{role}")
    os.execve(command[0], command, role_environment(load_settings(**flags)))
