"""A request in the one form that the client, the gateway and the workers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy.typing import NDArray

from scribblecut.core.image_handle import ImageHandle
from scribblecut.core.prompts import Prompts
from scribblecut.errors import InvalidPromptError


@dataclass(frozen=True, eq=False)
class Request:
    """One image, its prompts, and how to solve it.

    A session's settings are a request too, with no prompt but perhaps a `background`.

    Attributes:
        image: An encoded file, or H x W (x 1 to 4 channels) of uint8, uint16 or float32. For the
            service, it may be a handle.
        parameters: Only those that the caller gave.
    """

    image: bytes | NDArray[Any] | ImageHandle = field(repr=False)
    prompts: Prompts = field(default_factory=Prompts)
    method: str = "auto"
    device: str = "auto"
    parameters: Mapping[str, float] = field(default_factory=dict)

    def for_edit(self, addition: Prompts) -> Self:
        """From a session's settings, the request for one addition to it."""
        if addition.background is not None:
            raise InvalidPromptError("background is set in an edit; set it as a session starts")
        return replace(self, prompts=replace(addition, background=self.prompts.background))
