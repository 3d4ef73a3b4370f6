"""What a gateway needs before it listens: its TLS files, and keys if it is to leave loopback."""

import ipaddress
import logging
import socket
import ssl

import grpc

from scribblecut.errors import SetupError
from scribblecut.settings import Settings
from scribblecut_gateway.rpc.keys import ApiKeys, read_setting_file

_log = logging.getLogger(__name__)


def check_exposure(settings: Settings, keys: ApiKeys) -> None:
    try:
        addresses = {found[4][0] for found in socket.getaddrinfo(settings.host, None)}
    except (OSError, UnicodeError):
        raise SetupError(f"--host {settings.host} is not an address of this machine") from None
    if all(ipaddress.ip_address(address).is_loopback for address in addresses):
        return
    if not keys and not settings.allow_anonymous:
        raise SetupError(
            f"listening on {settings.host} with no API keys would let in whoever reaches it; give "
            "--api-keys-file or SCRIBBLECUT_API_KEYS, or say --allow-anonymous"
        )
    if settings.tls_cert is None:
        _log.warning(
            "listening on %s without TLS: images and keys travel unencrypted", settings.host
        )


def warn_if_open(cvat_address: str) -> None:
    if not ipaddress.ip_address(cvat_address).is_loopback:
        _log.warning("CVAT's port on %s takes no key: let only CVAT reach it", cvat_address)


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise SetupError("TLS needs both --tls-cert and --tls-key")
    pair = read_setting_file(key, "--tls-key"), read_setting_file(cert, "--tls-cert")
    authority = read_setting_file(client_ca, "--tls-client-ca") if client_ca else None
    try:
        # gRPC would only say that it cannot bind.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert.expanduser(), key.expanduser(), password="")
        if client_ca:
            context.load_verify_locations(client_ca.expanduser())
    except ssl.SSLError as error:
        raise SetupError(
            f"the TLS files are not usable ({error.reason or 'not PEM'}); give PEM certificates, "
            "and the unencrypted key of --tls-cert"
        ) from None
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))
