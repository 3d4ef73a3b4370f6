"""The method with pretrained evidence."""

from dataclasses import dataclass

from scribblecut.core.methods.auto import AutoParameters
from scribblecut.core.methods.base import Method, parameter


@dataclass(frozen=True)
class LearnedParameters(AutoParameters):
    auto_while_encoding: bool = parameter(
        False, 0, 1, "In a session, answer at once with auto until the image has been encoded."
    )


LEARNED = Method(LearnedParameters, True, 24, 0, corrects=True, extra="learned")
