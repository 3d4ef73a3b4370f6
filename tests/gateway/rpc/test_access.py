"""Keys, TLS, and what one caller can see of another."""

import contextlib
import shutil
import socket
import ssl
import subprocess
from types import SimpleNamespace

import grpc
import httpx
import pytest
import trustme
from redis import Redis
from scribblecut_gateway.rpc.keys import ApiKeys
from scribblecut_gateway.rpc.listening import check_exposure, server_credentials

from loadtest.stack import started
from scribblecut import Client, Tls, errors
from scribblecut.jobs.ledger import check_redis
from scribblecut.serve.supervisor import READY
from scribblecut.serve.temporary import read_addresses
from scribblecut.settings import load_settings
from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import DESCRIPTOR as BATCHES
from scribblecut.v1.segmentation_pb2_grpc import SegmentationServiceStub
from tests.support.service import eventually, two_halves

ALICE, BOB, PASSWORD = "alices-key-0123456789", "bobs-key-0123456789", "redis-password"
CASE = two_halves()


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pems"), trustme.CA()
    leaf, stranger = authority.issue_cert("127.0.0.1"), trustme.CA().issue_cert("127.0.0.1")
    blobs = {"ca": authority.cert_pem, "cert": leaf.cert_chain_pems[0], "key": leaf.private_key_pem}
    blobs |= {"other_cert": stranger.cert_chain_pems[0], "other_key": stranger.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    return SimpleNamespace(**{name: folder / name for name in blobs})


@pytest.fixture(scope="module")
def secure_redis(pems):
    """The URL of a Redis that wants TLS and a password."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"port": 0, "bind": "127.0.0.1", "tls-port": port, "requirepass": PASSWORD}
    options |= {"tls-cert-file": pems.cert, "tls-key-file": pems.key, "tls-auth-clients": "no"}
    options |= {"dir": pems.ca.parent, "save": ""}
    command = [shutil.which("redis-server") or "valkey-server"]
    command += [word for name, value in options.items() for word in (f"--{name}", str(value))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout)
            yield f"rediss://:{PASSWORD}@127.0.0.1:{port}/0?ssl_ca_certs={pems.ca}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def guarded(pems, secure_redis):
    """`serve` with two keys and mutual TLS, logging all that it can."""
    keys, log = pems.ca.with_name("keys"), pems.ca.with_name("log")
    keys.write_text(f"{ALICE}\n{BOB}\n")
    flags = ["--grpc-port=0", "--http-port=0", "--cpu-workers=1", "--gpu-workers=0"]
    flags += [f"--api-keys-file={keys}", f"--tls-client-ca={pems.ca}"]
    flags += [f"--tls-cert={pems.cert}", f"--tls-key={pems.key}"]
    with (
        log.open("w") as stderr,
        started(
            "serve", *flags, stderr=stderr, redis_url=secure_redis, log_level="DEBUG"
        ) as process,
        contextlib.ExitStack() as clients,
    ):
        address, http_url = read_addresses(process, READY)
        mutual = Tls(pems.ca, pems.cert, pems.key)

        def connect(key, tls=mutual):
            return clients.enter_context(Client(address, api_key=key, tls=tls, timeout=60))

        context = ssl.create_default_context(cafile=pems.ca)
        context.load_cert_chain(pems.cert, pems.key)
        http = clients.enter_context(httpx.Client(base_url=http_url, verify=context))
        yield SimpleNamespace(connect=connect, address=address, http=http, log=log, tls=mutual)


@pytest.mark.parametrize(("key", "words"), [("", "missing"), (ALICE[:-1], "wrong")])
def test_no_call_passes_without_a_good_key(guarded, key, words):
    with pytest.raises(errors.UnauthenticatedError, match=words):
        guarded.connect(key).segment(*CASE)
    headers = [("authorization", f"Bearer {key}")] if key else []
    direct = [("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(guarded.address, guarded.tls.credentials(), direct) as channel:
        services = (*pb.DESCRIPTOR.services_by_name.values(), *BATCHES.services_by_name.values())
        for method in (method for service in services for method in service.methods):
            with pytest.raises(grpc.RpcError) as raised:
                channel.unary_unary(f"/{method.containing_service.full_name}/{method.name}")(
                    b"", metadata=headers
                )
            assert raised.value.code() == grpc.StatusCode.UNAUTHENTICATED
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            SegmentationServiceStub(channel).GetJob(
                pb.GetJobRequest(), metadata=[("authorization", f"bearer {BOB}")]
            )


def test_tls_is_checked_in_both_directions(guarded, pems):
    for tls in (False, True, Tls(pems.ca), Tls(pems.ca, pems.other_cert, pems.other_key)):
        with pytest.raises(errors.ServiceUnavailableError, match="TLS"):
            guarded.connect(ALICE, tls).segment(*CASE)
    assert guarded.connect(ALICE).segment(*CASE).label_ids == (3, 7)
    with pytest.raises(httpx.TransportError):
        httpx.get(guarded.http.base_url, verify=ssl.create_default_context(cafile=pems.ca))
    assert guarded.http.get("/readyz").text == "ready\n"


def test_one_keys_images_jobs_and_sessions_do_not_exist_for_another(guarded):
    alice, bob = guarded.connect(ALICE), guarded.connect(BOB)
    image = alice.upload(CASE[0])
    handle, job = image.handle, alice.submit(image, CASE[1], idempotency_key="shared")
    bob.delete_image(image)
    bob.delete_job(job)
    for call in (bob.get, bob.wait, bob.cancel):
        with pytest.raises(errors.NotFoundError):
            call(job)
    assert bob.wait(bob.submit(CASE[0], CASE[1] * 2, idempotency_key="shared")).label_ids == (6, 14)
    assert alice.wait(job).label_ids == (3, 7)
    with alice.session(image) as hers, bob.session(CASE[0]) as his:
        assert image.handle == handle
        his._calls.id = hers.id
        his._calls._disconnect()
        with pytest.raises(errors.NotFoundError):
            his.undo()
        assert hers.add(CASE[1]).label_ids == (3, 7)
    bob.segment(image, CASE[1])
    assert image.handle != handle


def test_no_secret_reaches_a_log_the_metrics_or_redis(guarded, secure_redis):
    guarded.connect(ALICE).submit(*CASE)
    with pytest.raises(errors.UnauthenticatedError):
        guarded.connect(f"{BOB}!").segment(*CASE)
    eventually(lambda: "run_job" in guarded.log.read_text())
    redis = Redis.from_url(secure_redis)
    stored = [(key, redis.type(key) == b"hash" and redis.hgetall(key)) for key in redis.scan_iter()]
    seen = guarded.log.read_text() + guarded.http.get("/metrics").text + repr(stored)
    assert not [secret for secret in (ALICE, BOB, PASSWORD) if secret in seen]


def test_a_wrong_password_or_an_unknown_authority_stops_the_start(secure_redis):
    for url in (secure_redis.replace(PASSWORD, "wrong"), secure_redis.partition("?")[0]):
        with pytest.raises(errors.SetupError, match="cannot use Redis"):
            check_redis(url)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_listening_beyond_loopback_needs_keys_or_saying_so(host):
    def check(**given):
        settings = load_settings(**{"host": host} | given)
        check_exposure(settings, ApiKeys(settings))

    with pytest.raises(errors.SetupError, match="--allow-anonymous"):
        check()
    for given in ({"api_keys": ALICE}, {"allow_anonymous": True}, {"host": "localhost"}):
        check(**given)


def keys_in(tmp_path, data):
    (tmp_path / "keys").write_bytes(data)
    return ApiKeys(load_settings(api_keys_file=tmp_path / "keys"))


def test_a_key_file_as_people_save_it(tmp_path):
    keys = keys_in(tmp_path, f"\ufeff {ALICE} # Zoë's\r\n\r\n# old\r\n{BOB},".encode())
    assert len({keys.caller([("authorization", f"Bearer {key}")]) for key in (ALICE, BOB)}) == 2


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"# none\n", "no key"), (b"\nhunter2", "line 2"), (ALICE.encode("utf-16"), "UTF-8")],
)
def test_an_unusable_key_file_is_refused_without_showing_a_key(tmp_path, data, words):
    with pytest.raises(errors.SetupError, match=words) as raised:
        keys_in(tmp_path, data)
    assert "hunter2" not in str(raised.value)


def test_tls_files_that_do_not_fit_are_named(pems):
    with pytest.raises(errors.SetupError, match="both"):
        server_credentials(load_settings(tls_client_ca=pems.ca))
    with pytest.raises(errors.SetupError, match="KEY_VALUES_MISMATCH"):
        server_credentials(load_settings(tls_cert=pems.cert, tls_key=pems.other_key))


@pytest.mark.parametrize(
    ("address", "options", "encrypted"),
    [
        ("example.invalid:1", {"api_key": ALICE}, True),
        ("example.invalid:1", {"api_key": ALICE, "tls": False}, False),
        ("example.invalid:1", {"api_key": ""}, False),
        ("[::1]:1", {"api_key": ALICE}, False),
    ],
)
def test_a_key_leaves_the_machine_unencrypted_only_on_request(address, options, encrypted):
    """No call is made, so nothing connects."""
    assert (Client(address, **options)._calls._connection._credentials is not None) == encrypted
