"""The service's clients. Each call is written once, as a coroutine, and serves both."""

from scribblecut.client.blocking import Client, RemoteSession
from scribblecut.client.calls import AsyncClient, Job
from scribblecut.client.connection import Tls
from scribblecut.client.images import UploadedImage
from scribblecut.client.remote_session import AsyncSession

__all__ = ["AsyncClient", "AsyncSession", "Client", "Job", "RemoteSession", "Tls", "UploadedImage"]
