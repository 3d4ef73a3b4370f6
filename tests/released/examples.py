"""Runs the examples in the released docs. Only hosts and ports are changed."""

import ast
import asyncio
import contextlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import trustme
from PIL import Image

import scribblecut
from scribblecut import Stroke, sample
from scribblecut.serve.processes import LISTENING
from scribblecut.serve.supervisor import READY
from scribblecut.serve.temporary import read_addresses
from tests.support.service import eventually, http_get

ROOT = Path(__file__).parents[2]
_SPLIT = re.split(
    r"^## (.*)", Path(__file__).with_name("examples-0.1.0.md").read_text(), flags=re.M
)
PAGES = dict(zip(_SPLIT[1::2], _SPLIT[2::2], strict=True))

# These install, benchmark, or need a GPU, a container engine or another product.
_NOT_RUN = re.compile(
    r"(make|pip|npm|docker|helm|kubectl|nuctl) |python .*loadtest|.*label-studio start|CUDA_"
)
_SERVER = re.compile(r"\bscribblecut (serve|gateway|worker)\b")
_BOX = (200, 90, 175, 108)  # as x, y, width and height


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line and not _NOT_RUN.match(line)]


def lay_out_files(folder):
    """Every file that the examples name."""
    for photo in ("photo.jpg", "photos/a.jpg", "train2017/a.jpg", "yolo/images/a.jpg"):
        (folder / photo).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.IMAGE, folder / photo)
    for strokes in ("strokes.png", "photos/a.scribbles.png"):
        shutil.copy(sample.STROKES, folder / strokes)
    shutil.copytree(sample.IMAGE.parent, folder / "scribblecut/sample")
    (folder / "docs").symlink_to(ROOT / "docs")
    (folder / "yolo/labels").mkdir()
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 600, "height": 400}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": _BOX}],
        "categories": [{"id": 1, "name": "coffee"}],
    }
    texts = {
        "list.csv": "id,image,scribbles\nb,photo.jpg,strokes.png\n",
        "instances.json": json.dumps(coco),
        "data.yaml": "train: yolo/images\nnames: [coffee]\n",
        "yolo/labels/a.txt": "0 0.48 0.36 0.29 0.27\n",
        "keys.txt": "a-key-for-the-examples\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "server.pem")
    certificate.private_key_pem.write_to_path(folder / "server.key")


def run_program(code, client, address):
    """Run a block of Python with the names that fragments take for granted. Returns its names."""
    image, scribbles = (np.array(Image.open(path)) for path in (sample.IMAGE, sample.STROKES))
    names = {"scribblecut": scribblecut, "Stroke": Stroke, "sample": sample, "client": client}
    names |= {"image": image, "scribbles": scribbles, "seeds": scribbles.astype(int) - 1}
    names |= {"path": sample.IMAGE, "strokes": [Stroke(2, [(285, 145)])]}
    tree = ast.parse(code.replace("localhost:50051", address))
    innermost = tree
    while isinstance(innermost.body[-1], ast.With):
        innermost = innermost.body[-1]
    if isinstance(last := innermost.body[-1], ast.Expr) and "segment(" in ast.unparse(last):
        innermost.body[-1] = ast.Assign([ast.Name("result", ast.Store())], last.value)
    ast.fix_missing_locations(tree)
    outcome = eval(compile(tree, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)
    return names


class Shell(contextlib.ExitStack):
    """Runs commands in a folder, keeping their variables. Servers run on until it is closed."""

    def __init__(self, folder, address, redis_url=""):
        super().__init__()
        self._folder, self._address, self._redis_url = folder, address, redis_url
        self._variables = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "SCRIBBLECUT_GRPC_PORT": "0",
            "SCRIBBLECUT_HTTP_PORT": "0",
            "SCRIBBLECUT_DATA_DIR": str(folder / "data"),
            "SCRIBBLECUT_CPU_WORKERS": "1",
            "SCRIBBLECUT_WARM_UP": "false",
        }

    def _local(self, command):
        command = re.sub(r"(localhost|example\.com):50051", self._address, command)
        command = re.sub(r"0\.0\.0\.0|172\.17\.0\.1", "127.0.0.1", command).replace("8070", "0")
        return re.sub(r"redis://:\S+", self._redis_url, re.sub(r" \[--.*\]", "", command))

    def run(self, command):
        """Fails unless the command succeeds and writes its `-o`, or its server gets ready."""
        command, options = self._local(command), {"cwd": self._folder, "env": self._variables}
        if server := _SERVER.search(command):
            return self._start(server[1], command, options)
        output = re.search(r" -o (\S+)", command)
        if output and (self._folder / output[1]).is_file():
            (self._folder / output[1]).unlink()
        script = f"set -eo pipefail\n{command}\nenv -0 > variables"
        printed = subprocess.check_output(["bash", "-c", script], text=True, **options)
        entries = (self._folder / "variables").read_text().split("\0")[:-1]
        self._variables = dict(entry.split("=", 1) for entry in entries)
        assert not output or (self._folder / output[1]).exists()
        return printed

    def _start(self, role, command, options):
        shell = ["bash", "-c", f"exec env {command}"]
        process = self.enter_context(
            subprocess.Popen(shell, stdout=subprocess.PIPE, text=True, **options)
        )
        self.callback(process.terminate)
        if role == "worker":
            eventually(lambda: http_get(self._http_url, "/readyz")[0] == 200)
        else:
            ready = READY if role == "serve" else LISTENING
            self._address, self._http_url, *_ = read_addresses(process, ready)
