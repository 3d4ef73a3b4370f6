"""More objects for the fit, with finer outlines: Segment Anything's masks of its photographs.

    python -m training.teacher --data FOLDER [--device cuda]

Each photograph gets two maps that number objects: `wholes.png` and, inside those, `parts.png`.
Run it again to go on where it stopped.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from PIL import Image
from torch import Tensor
from transformers import Sam2Model

from scribblecut.engine.evidence.learned import sources
from training.scenes import LAYERS, PHOTOGRAPHS, TAUGHT, Array, Scene, folders_of, read_scene

_SIDE = 1024  # of SAM's square
_POINTS = 11  # a side, of the grid that it is asked with
_LEAST_SCORE, _LEAST_STABILITY = 0.7, 0.85
_LEAST_PIXELS = 120
_SAME = 0.8  # IoU
_MOST = 60  # objects in a map


def _ask(sam: Sam2Model, scene: Scene) -> tuple[Tensor, Tensor]:
    """Masks of the labelled objects, finer where SAM agrees; and the other masks it is sure of."""
    device, (height, width) = sam.device, scene.objects.shape
    image = torch.from_numpy(scene.image).to(device).permute(2, 0, 1)[None] / 255
    mean, spread = image.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    features = sam.get_image_embeddings(
        (F.interpolate(image, (_SIDE, _SIDE), mode="bilinear") - mean) / spread
    )

    def enlarged(logits: Tensor) -> Tensor:
        return F.interpolate(logits[:, None], (height, width), mode="bilinear")[:, 0] > 0

    numbers = np.flatnonzero(scene.odds)[:_MOST]
    masks = scene.objects == numbers[:, None, None]
    boxes = np.array([cv2.boundingRect(mask.view(np.uint8)) for mask in masks], np.float32)
    boxes[:, 2:] += boxes[:, :2]
    boxes = image.new_tensor(boxes * _SIDE / ([width, height] * 2))
    answer = sam(image_embeddings=features, input_boxes=boxes[None], multimask_output=False)
    given, finer = torch.from_numpy(masks).to(device), enlarged(answer.pred_masks[0, :, 0])
    agrees = (given & finer).sum((1, 2)) > _SAME * (given | finer).sum((1, 2))

    places = (torch.arange(_POINTS, device=device) + 0.5) * (_SIDE / _POINTS)
    points = torch.cartesian_prod(places, places)[None, :, None]
    answer = sam(image_embeddings=features, input_points=points, multimask_output=True)
    logits, scores = answer.pred_masks.flatten(0, 2), answer.iou_scores.flatten().float()
    stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)
    best = scores.argsort(descending=True)
    best = best[((scores > _LEAST_SCORE) & (stability > _LEAST_STABILITY))[best]]
    return torch.where(agrees[:, None, None], finer, given), enlarged(logits[best])


def _tidied(mask: Array) -> Array:
    """Without SAM's specks and pinholes."""
    least = min(0.03 * mask.sum(), 150)
    for _ in range(2):
        _, islands, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        mask = ~(mask & (stats[:, 4] > least)[np.asarray(islands, np.int32)])
    return mask


def _layers(labelled: Tensor, found: Tensor) -> list[Array]:
    """The labelled objects and then the largest masks are wholes. What lies on those are parts."""
    masks = torch.cat([labelled, found])
    flat = masks.flatten(1).float()
    shared = (flat @ flat.T).cpu().numpy()
    areas, first = shared.diagonal(), len(labelled)
    repeats = np.triu(shared > _SAME * (areas + areas[:, None] - shared), 1).any(0)
    usable = ~repeats & (areas > _LEAST_PIXELS) & (areas < 0.7 * flat.shape[1])
    members: list[list[int]] = [list(range(first)), []]
    for index in np.argsort(-areas, kind="stable"):
        for layer in members if index >= first and usable[index] else ():
            if shared[index, layer].sum() < 0.1 * areas[index] and len(layer) < _MOST:
                layer.append(index)
                break
    maps = [np.zeros(masks.shape[1:], np.uint8) for _ in members]
    for objects, layer in zip(maps, members, strict=True):
        for number, index in enumerate(sorted(layer, key=lambda index: -areas[index]), 1):
            objects[_tidied(masks[index].cpu().numpy())] = number
    return maps


def teach(sam: Sam2Model, folders: list[Path], output: Path) -> None:
    for folder in folders:
        target = output / folder.parent.name / folder.name
        if target.exists() or not (scene := read_scene(folder)).odds.any():
            continue
        with torch.no_grad(), torch.autocast(sam.device.type, torch.bfloat16):
            masks = _ask(sam, scene)
        (partial := target.with_name(f".{target.name}")).mkdir(parents=True, exist_ok=True)
        for name, objects in zip(LAYERS, _layers(*masks), strict=True):
            Image.fromarray(objects).save(partial / f"{name}.png")
        partial.rename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--taught", type=Path, default=TAUGHT, help="where the maps go")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    sam = Sam2Model.from_pretrained(sources.locate(sources.SAM)).to(options.device).eval()
    for name in PHOTOGRAPHS:
        teach(sam, folders_of(options.data, name), options.taught)


if __name__ == "__main__":
    main()
