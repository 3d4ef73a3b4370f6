"""Gathers a task's prompts, since a call carries only those of one tool and one label.

A draft holds them all, but it is saved seconds late and does not say which regions are prompts.
So each prompt is remembered, and counts while the caller's draft has it or has yet to be saved.
"""

import asyncio
import contextlib
import hashlib
import time

from pydantic import BaseModel, TypeAdapter, ValidationError

from scribblecut.jobs.ledger import milliseconds
from scribblecut_gateway.state.caller_ledger import CallerLedger
from scribblecut_gateway.web.exchange import invalid
from scribblecut_gateway.web.label_studio.messages import (
    MOST_REGIONS,
    Context,
    Region,
    Saved,
    Task,
    Value,
)

_TOOLS = ("brush", "keypoint", "rectangle")
_UNSAVED_SECONDS = 30  # by when any prompt that stands is in a draft


class _Seen(BaseModel):
    """`saves` tells how the task stood on the server when the prompt came."""

    region: Region
    saves: list[str | None]
    at: float


_MEMORY = TypeAdapter(dict[str, _Seen])


def prompts_in(regions: list[Region]) -> list[Region]:
    """A plain tool beside a `Labels` tag gives two entries with one id, which become one."""
    labels = {region.id: region.value.labels for region in regions if region.type == "labels"}
    prompts = [region for region in regions if region.tool in _TOOLS]
    for number, prompt in enumerate(prompts):
        prompt.value.labels = labels.get(prompt.id, [])
        prompt.id = prompt.id or f"{prompt.tool}-{prompt.value.label}-{number}"
    return prompts


def _group(region: Region) -> tuple[str, str | None]:
    return region.tool, region.value.label


def _recall(note: bytes | None, task: Task, fresh: list[Region]) -> tuple[list[Region], bytes]:
    memory, now = _MEMORY.validate_json(note or b"{}"), time.time()
    saves = [s.updated_at for s in (*task.drafts, *task.annotations) if isinstance(s, Saved)]
    drafted = {str(entry.get("id")): entry for d in task.drafts for entry in d.result or ()}
    for id_, seen in memory.items():
        # A draft saved since has the prompt as it is now, if it was moved or given another label.
        if id_ in drafted and seen.saves != saves and drafted[id_].get("type") == seen.region.type:
            with contextlib.suppress(ValidationError):
                seen.region.value = Value.model_validate(drafted[id_].get("value"))

    def is_still_drawn(seen: _Seen) -> bool:
        unsaved = seen.saves == saves and now - seen.at < _UNSAVED_SECONDS
        return unsaved or seen.region.id in drafted

    # The others are kept too, since they may be another annotator's.
    groups, ids = set(map(_group, fresh)), {region.id for region in fresh}
    for id_, seen in list(memory.items()):
        if is_still_drawn(seen) and _group(seen.region) in groups and id_ not in ids:
            del memory[id_]
    memory |= {region.id: _Seen(region=region, saves=saves, at=now) for region in fresh}
    memory = dict(list(memory.items())[-MOST_REGIONS:])
    still_drawn = [seen.region for seen in memory.values() if is_still_drawn(seen)]
    return still_drawn, _MEMORY.dump_json(memory, exclude_defaults=True, by_alias=True)


def drafted_strokes(task: Task, tags: list[str]) -> list[Region]:
    """The editor makes no call for a brush stroke, so the draft is the only word of it."""
    latest = max(task.drafts, key=lambda draft: draft.updated_at or "", default=Saved())
    entries = [entry for entry in latest.result or () if entry.get("from_name") in tags]
    try:
        return prompts_in(Context.model_validate({"result": entries}).result)
    except ValidationError as error:
        raise invalid(error) from None


async def all_prompts(
    ledger: CallerLedger, project: object, task: Task, fresh: list[Region]
) -> list[Region]:
    """The fresh prompts of one image and the earlier ones that are still drawn, in order."""
    if task.id is None:
        return fresh
    name = hashlib.sha256(repr((project, task.id, fresh[0].to_name)).encode()).hexdigest()
    (note,) = await ledger.run("read_note", id=name)
    still_drawn, note = await asyncio.to_thread(_recall, note, task, fresh)
    idle = milliseconds(ledger.store.settings.idle_seconds)
    await ledger.admit("write_note", {"text": note}, id=name, idle=idle)
    return still_drawn
