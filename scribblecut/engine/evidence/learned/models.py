"""The three networks that are run, cut from the published models."""

import torch
from torch import Tensor
from transformers import Dinov2Model, Sam2Model
from transformers.utils import logging

from scribblecut.engine.evidence.learned import sources

_PROMPT_SIDE = (
    1024  # SAM's points are in pixels of a square of this side, whatever its input's size.
)


class Encoder(torch.nn.Module):
    """SAM's features at a quarter, an eighth and a sixteenth of the size."""

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.sam = sam

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        fine, middle, coarse = self.sam.vision_encoder(pixels).fpn_hidden_states
        decoder, no_memory = self.sam.mask_decoder, self.sam.no_memory_embedding.view(1, -1, 1, 1)
        return decoder.conv_s0(fine), decoder.conv_s1(middle), coarse + no_memory


class Decoder(torch.nn.Module):
    """SAM's four masks, as logits, and its guess at the IoU of each.

    Points are x and y from 0 to 1. Their kinds are 1 inside, 0 outside, 2 and 3 a box's corners.
    """

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.sam = sam
        # Its own choice among the masks would hide the others.
        sam.mask_decoder._dynamic_multimask_via_stability = self._keep_all

    def _keep_all(self, masks: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        return masks, scores

    def forward(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor, kinds: Tensor
    ) -> tuple[Tensor, ...]:
        prompts, sides = self.sam.prompt_encoder, map(int, coarse.shape[2:])
        y, x = torch.meshgrid([(torch.arange(n) + 0.5) / n for n in sides], indexing="ij")
        places = self.sam.shared_image_embedding(torch.stack([x, y], -1).to(coarse.device))
        tokens = prompts._embed_points(
            points[None, None] * _PROMPT_SIDE - 0.5, kinds[None, None], True
        )
        masks, scores, *_ = self.sam.mask_decoder(
            *(coarse, places.permute(2, 0, 1)[None], tokens),
            *(prompts.no_mask_embed.weight.view(1, -1, 1, 1), False, [fine, middle]),
        )
        return masks[0, 0], scores[0, 0]


class Describer(torch.nn.Module):
    """DINOv2's description of the whole image, and then of each patch."""

    def __init__(self, dino: Dinov2Model) -> None:
        super().__init__()
        self.dino = dino

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return (self.dino(pixels).last_hidden_state[0],)


def load_networks() -> dict[str, torch.nn.Module]:
    # SAM 2.1 is published as a model for video, whose other parts it would warn about.
    before = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        sam = Sam2Model.from_pretrained(sources.locate(sources.SAM))
        dino = Dinov2Model.from_pretrained(sources.locate(sources.DINO))
    finally:
        logging.set_verbosity(before)
    networks: dict[str, torch.nn.Module] = {
        "encoder": Encoder(sam),
        "decoder": Decoder(sam),
        "describer": Describer(dino),
    }
    return {name: network.eval().requires_grad_(False) for name, network in networks.items()}
