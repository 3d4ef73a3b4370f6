"""Prints how many cores and GPUs there are, from a throwaway process since it touches CUDA."""

import cv2

from scribblecut.engine.kernels.backends import resolve_device


def _count_gpus() -> int:
    if resolve_device("auto") == "cpu":
        return 0
    import cupy

    return int(cupy.cuda.runtime.getDeviceCount())


if __name__ == "__main__":
    # OpenCV's count heeds CPU affinity and a container's quota.
    print(cv2.getNumberOfCPUs(), _count_gpus())
