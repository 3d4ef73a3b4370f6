"""The routes that Label Studio calls."""

import asyncio
import logging
from typing import Any

from starlette.routing import Route

from scribblecut import __version__
from scribblecut.core.image_handle import ImageHandle
from scribblecut.errors import InvalidPromptError, ScribblecutError
from scribblecut_gateway.rpc.calls import Calls
from scribblecut_gateway.web.exchange import Answer, Exchange, Router
from scribblecut_gateway.web.frames import Frames
from scribblecut_gateway.web.label_studio.config import read_targets
from scribblecut_gateway.web.label_studio.fetch import Fetcher
from scribblecut_gateway.web.label_studio.memory import all_prompts, drafted_strokes, prompts_in
from scribblecut_gateway.web.label_studio.messages import Prediction, Setup
from scribblecut_gateway.web.label_studio.prompts import check_prompts, plan_solves, regions_of

_log = logging.getLogger(__name__)


def _logged(answer: Answer) -> Answer:
    """Label Studio shows nobody an error's message."""

    async def logging_errors(exchange: Exchange) -> Any:
        try:
            return await answer(exchange)
        except ScribblecutError as error:
            _log.warning("a call from Label Studio failed: %r", str(error)[:1000])
            raise

    return logging_errors


class Backend:
    def __init__(self, calls: Calls, frames: Frames) -> None:
        self._calls, self._frames, self._fetcher = calls, frames, Fetcher(calls.store.settings)
        self._version = {"model_version": f"scribblecut-{__version__}"}

    def routes(self) -> list[Route]:
        router = Router(self._calls)
        return [
            router.get("/health", self._health),
            router.post("/setup", _logged(self._setup)),
            router.post("/predict", _logged(self._predict)),
            router.post("/webhook", self._health),  # There is nothing to train.
        ]

    async def _health(self, _: Exchange) -> Any:
        return {"status": "UP", "model_class": "Scribblecut"}

    async def _setup(self, exchange: Exchange) -> Any:
        await asyncio.to_thread(read_targets, (await exchange.parsed(Setup)).config)
        return self._version

    async def _predict(self, exchange: Exchange) -> Any:
        """An entry for each task. Only the first can have prompts, and so regions."""
        call = await exchange.parsed(Prediction)
        results = [await self._suggest(exchange, call), *([] for _ in call.tasks[1:])]
        return {"results": [{"result": regions, **self._version} for regions in results]}

    async def _suggest(self, exchange: Exchange, call: Prediction) -> list[dict[str, Any]]:
        if not (fresh := prompts_in(call.params.context.result if call.params.context else [])):
            return []
        ledger, task = exchange.ledger, call.tasks[0]
        targets = await asyncio.to_thread(read_targets, call.label_config)
        if (target := targets.get(fresh[0].to_name)) is None:
            raise InvalidPromptError(f"no BrushLabels tag is for the image {fresh[0].to_name!r}")
        address = target.address_in(task.data)

        async def solve(image: ImageHandle) -> list[dict[str, Any]]:
            # A prompt that is refused must not be remembered, to fail later calls too.
            await asyncio.to_thread(check_prompts, target, fresh, image)
            sent = await all_prompts(ledger, call.project, task, fresh)
            drawn = await asyncio.to_thread(drafted_strokes, task, target.stroke_tags)
            prompts, regions = list({p.id: p for p in (*drawn, *sent)}.values()), []
            for planned in await asyncio.to_thread(plan_solves, target, prompts, image):
                response = await self._calls.segment(ledger, planned.request)
                regions += await asyncio.to_thread(regions_of, target, planned, response)
            return regions

        return await self._frames.using(
            ledger,
            repr((call.project, task.id, address)),
            lambda: self._fetcher.fetch(address, task.id, exchange.hold),
            solve,
        )
