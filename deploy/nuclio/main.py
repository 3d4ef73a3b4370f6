"""A Nuclio function that hands CVAT's calls to a gateway's HTTP port, with an API key."""

import json
import os
import urllib.error
import urllib.request
from typing import Any

_SECONDS = 110


def handler(context: Any, event: Any) -> Any:
    body = event.body if isinstance(event.body, bytes) else json.dumps(event.body).encode()
    request = urllib.request.Request(os.environ["SCRIBBLECUT_URL"].rstrip("/") + "/cvat", body)
    request.add_unredirected_header("Authorization", f"Bearer {os.getenv('SCRIBBLECUT_API_KEY')}")
    try:
        reply = urllib.request.urlopen(request, timeout=_SECONDS)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return context.Response(
            body=reply.read(), content_type="application/json", status_code=reply.status
        )
