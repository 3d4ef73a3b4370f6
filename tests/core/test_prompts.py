import inspect

import pytest

import scribblecut
from scribblecut.client import AsyncSession, RemoteSession
from scribblecut.core.prompts import PROMPT_NAMES
from scribblecut.errors import InvalidPromptError
from tests.support.service import two_halves

WHOLE_CALLS = [scribblecut.segment, scribblecut.Client.segment, scribblecut.AsyncClient.submit]
ADDITIONS = [scribblecut.Session.add, RemoteSession.add, AsyncSession.add]


@pytest.mark.parametrize("call", WHOLE_CALLS + ADDITIONS)
def test_help_lists_every_prompt_that_a_call_takes(call):
    listed = inspect.signature(call).parameters
    assert PROMPT_NAMES - listed.keys() == ({"background"} if call in ADDITIONS else set())
    assert listed["box_label"].default == 2


def test_an_edit_takes_no_background_and_no_unknown_prompt(client):
    image, scribbles = two_halves()
    with client.session(image) as remote:
        for session in (scribblecut.Session(image), remote):
            with pytest.raises(InvalidPromptError, match="set it as a session starts"):
                session.add(scribbles, background=3)
            with pytest.raises(TypeError, match=r"stroke is no prompt; choose from .*strokes"):
                session.add(scribbles, stroke=[])
            assert session.undo() is None
