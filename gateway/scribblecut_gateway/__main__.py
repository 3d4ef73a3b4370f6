"""`python -m scribblecut_gateway`: one gateway, set up by SCRIBBLECUT_* variables."""

import asyncio
import logging
import sys

from scribblecut.errors import ScribblecutError
from scribblecut.settings import load_settings
from scribblecut_gateway.server import run_gateway

if __name__ == "__main__":
    try:
        settings = load_settings()
        logging.basicConfig(
            level=settings.log_level, format="%(asctime)s %(levelname)s gateway: %(message)s"
        )
        asyncio.run(run_gateway(settings))
    except ScribblecutError as error:
        sys.exit(f"error: {error}")
