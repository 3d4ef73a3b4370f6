"""`python -m scribblecut_worker`: one worker, set up by SCRIBBLECUT_* variables."""

import sys

from scribblecut.errors import ScribblecutError
from scribblecut.settings import load_settings
from scribblecut_worker.parent import run_worker

if __name__ == "__main__":
    try:
        sys.exit(run_worker(load_settings()))
    except ScribblecutError as error:
        sys.exit(f"error: {error}")
