"""Where the two models' files come from: Hugging Face at fixed revisions, or a folder."""

import os
from pathlib import Path

from scribblecut.errors import MethodUnavailableError

FOLDER_VARIABLE = "SCRIBBLECUT_MODELS_DIR"
SAM, DINO = "facebook/sam2.1-hiera-tiny", "facebook/dinov2-small"
REVISIONS = {
    SAM: "de431c4043854a71d8101e17995dfe596bf101a5",
    DINO: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
_FILES = ["config.json", "model.safetensors"]


def _folder_of(name: str) -> Path | None:
    root = os.environ.get(FOLDER_VARIABLE)
    if not root:
        return None
    folder = Path(root).expanduser().absolute() / name.partition("/")[2]
    if missing := [file for file in _FILES if not (folder / file).is_file()]:
        raise MethodUnavailableError(
            f"{folder} lacks {' and '.join(missing)}; copy {name} there, or unset {FOLDER_VARIABLE}"
        )
    return folder


def identity(name: str) -> str:
    """A text that changes when the model's files do. Nothing is downloaded for it."""
    if (folder := _folder_of(name)) is None:
        return REVISIONS[name]
    stats = [(folder / file).stat() for file in _FILES]
    return repr((str(folder), [(stat.st_size, stat.st_mtime_ns) for stat in stats]))


def locate(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    if folder := _folder_of(name):
        return folder
    try:
        paths = [hf_hub_download(name, file, revision=REVISIONS[name]) for file in _FILES]
    except Exception as error:  # The hub's client raises its own types, and its HTTP library's.
        raise MethodUnavailableError(
            f"cannot download {name} ({type(error).__name__}); check the way to Hugging Face, or "
            f"put the models in a folder and name it in {FOLDER_VARIABLE}"
        ) from error
    return Path(paths[0]).parent
