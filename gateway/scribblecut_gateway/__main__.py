"""`python -m scribblecut_gateway`: one gateway, set up by SCRIBBLECUT_* variables."""

import asyncio
import sys

from prometheus_client import disable_created_metrics

from scribblecut.errors import ScribblecutError
from scribblecut.serve.logs import start_logging
from scribblecut.settings import load_settings
from scribblecut_gateway.server import run_gateway

if __name__ == "__main__":
    try:
        settings = load_settings()
        start_logging("gateway", settings.log_level)
        disable_created_metrics()  # type: ignore[no-untyped-call]
        asyncio.run(run_gateway(settings))
    except ScribblecutError as error:
        sys.exit(f"error: {error}")
