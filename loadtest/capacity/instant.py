"""A real worker whose solves take no time. Its child imports this module too."""

import sys

from scribblecut_worker.parent import run_worker
from scribblecut_worker.work import BY_KIND

from scribblecut.jobs.kinds import JobKind
from scribblecut.settings import load_settings
from scribblecut.v1 import segmentation_pb2 as pb

ANSWER = pb.SegmentResponse(
    labels=pb.Raster(samples=bytes(2000)),
    diagnostics=pb.Diagnostics(method=pb.METHOD_AUTO, device=pb.DEVICE_CPU),
).SerializeToString()

BY_KIND[JobKind.SOLVE] = lambda _: (ANSWER, None)

if __name__ == "__main__":
    sys.exit(run_worker(load_settings(warm_up=False, worker_device="cpu")))
