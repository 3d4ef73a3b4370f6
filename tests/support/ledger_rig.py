"""A gateway's and a worker's sides of one ledger, with time in the test's hands."""

import asyncio

from scribblecut_gateway.state import jobs, uploads
from scribblecut_gateway.state.caller_ledger import CallerLedger
from scribblecut_gateway.state.store import Store
from scribblecut_worker.attempts import Attempts

from scribblecut import wire
from scribblecut.formats.requests import build_request
from scribblecut.jobs.ledger import Policy
from scribblecut.jobs.status import read_pools
from scribblecut.settings import load_settings
from scribblecut.v1 import segmentation_pb2 as pb
from tests.support.service import two_halves


class LedgerRig:
    def __init__(self, url, redis, **settings):
        self.url, self.redis, self.run = url, redis, asyncio.Runner().run
        self.store = Store(load_settings(redis_url=url, **settings))
        self.ledger = CallerLedger(self.store, "me")
        self.reap()

    def worker(self, name="cpu-1", lease=600):
        """Counted as alive, unless its leases lapse at once."""
        attempts = Attempts(self.url, name, name[:3], Policy(lease_seconds=lease))
        attempts.heartbeat()
        return attempts

    def submit(self, image=None, caller="me", key="", deadline=0, **options):
        """Returns the ledger's id."""
        pixels, scribbles = two_halves()
        request = wire.encode_request(build_request(image or pixels, scribbles, **options))
        job = pb.SubmitJobRequest(request=request, idempotency_key=key, deadline_seconds=deadline)
        return f"{caller}-{self.run(jobs.submit(CallerLedger(self.store, caller), job)).id}"

    def upload(self, pixels=None, caller="me"):
        image = pb.Image()
        wire.write_image(image, two_halves()[0] if pixels is None else pixels)
        return self.run(uploads.store_image(CallerLedger(self.store, caller), image))

    def job(self, name):
        return self.run(self.ledger.read_job(name.removeprefix("me-")))

    def do(self, operation, name, **arguments):
        return self.run(self.ledger.run(operation, id=name.removeprefix("me-"), **arguments))

    def reap(self, steady=True):
        """With `steady`, as if gateways had been reaping all along."""
        if steady:
            self.redis.delete("scribblecut:pulse")
        return self.run(self.store.reap())

    def make_due(self, key):
        members = self.redis.zrange(f"scribblecut:{key}", 0, -1)
        self.redis.zadd(f"scribblecut:{key}", dict.fromkeys(members, 0))

    def waiting(self, device="cpu"):
        return read_pools(self.url)[device].waiting

    def records(self):
        words = (b":workers:", b":queue:", b":pulse", b":totals", b":addresses")
        return [key for key in self.redis.scan_iter() if not any(word in key for word in words)]
