"""The default method's network. This is its one definition: the package ships its graph.

It is MobileNetV4-small, from ImageNet, with the prompts added to every stage and a thin decoder.
"""

import timm
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
_PROMPTS = 7  # the five that are given, and the marks of each sign that the last mask contradicts
_HINTS = 13  # those, and how near each place is to the four kinds of mark and the two signs


def _block(before: int, after: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, 1, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


def _doubled(planes: Tensor) -> Tensor:
    return F.interpolate(planes, scale_factor=2.0, mode="bilinear")


def _planes(flat: Tensor, like: Tensor) -> Tensor:
    """From batch x places x channels."""
    return flat.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2).to(like.dtype)


def _flat(planes: Tensor) -> Tensor:
    return planes.permute(0, 2, 3, 1).flatten(1, 2)


def _nearness(marks: Tensor, reach: float) -> Tensor:
    """About 1 on a mark, and falling to 0 over a few times `reach`, a share of the window."""
    places = torch.arange(marks.shape[2], device=marks.device) / marks.shape[2]
    blur = torch.exp(-(places[:, None] - places).abs() / reach)
    return 0.25 * torch.log1p(50 * (blur @ marks @ blur))


class Likeness(nn.Module):
    """Sorts places into kinds by their features, and gives each the odds that its kind is the
    object's: by the marks, by the last mask and by the box. It is a fitted colour histogram."""

    def __init__(self, width: int, kinds: int = 32) -> None:
        super().__init__()
        self.sort = nn.Sequential(nn.Conv2d(width, kinds, 1, bias=False), nn.BatchNorm2d(kinds))
        nn.init.constant_(self.sort[1].weight, 3)

    def forward(self, features: Tensor, sides: Tensor) -> Tensor:
        """`sides` has some weights for the object, and then as many for the rest."""
        kinds = _flat(self.sort(features)).softmax(2)
        counts = kinds.mT @ _flat(sides).to(kinds.dtype)
        shares = counts / (counts.sum(1, keepdim=True) + 0.05) + 0.002
        inside, outside = shares.chunk(2, 2)
        return _planes(kinds @ (2 * (inside - outside) / (inside + outside)), features)


class Attention(nn.Module):
    """Lets every place read every other, so that a stroke reaches all that is like it."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.again = nn.LayerNorm(width), nn.LayerNorm(width)
        self.keys, self.values = nn.Linear(width, width), nn.Linear(width, width)
        self.queries, self.mix = nn.Linear(width, width), nn.Linear(width, width)
        self.queries.load_state_dict(self.keys.state_dict())  # At first, like attends to like.
        self.think = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, planes: Tensor) -> Tensor:
        flat = _flat(planes)
        normal = self.norm(flat)
        queries, keys, values = (
            layer(normal).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for layer in (self.queries, self.keys, self.values)
        )
        read = (0.5 * queries @ keys.mT).softmax(3) @ values  # The fused one is slower to fit.
        flat = flat + self.mix(read.transpose(1, 2).flatten(2))
        return _planes(flat + self.think(self.again(flat)), planes)


class Network(nn.Module):
    """In: a square window's colours and prompts, as `auto`'s `planes` makes them. Out: the log odds
    that each pixel is the object's."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        model = timm.create_model(BACKBONE, pretrained=pretrained)
        self.backbone = nn.ModuleList([model.conv_stem, model.bn1, *model.blocks[:4]])
        self.early = nn.Conv2d(_PROMPTS, 32, 1, bias=False)
        self.again = nn.ModuleList(
            nn.Conv2d(hints, width, 1, bias=False)
            for hints, width in ((_PROMPTS + 3, 32), (_HINTS + 3, 64), (_HINTS, 96))
        )
        for layer in (self.early, *self.again):
            nn.init.normal_(layer.weight, std=0.12)
        self.like4, self.like8, self.settled = Likeness(32 + 3), Likeness(64), Likeness(32 + 3)
        self.up16 = nn.Sequential(
            _block(128 + 96 + _HINTS, 96, 1),
            Attention(96),
            Attention(96),
            _block(96, 64, dilation=2),
        )
        self.up8 = nn.Sequential(_block(64 + 64, 64, 1), _block(64, 64), _block(64, 32, 1))
        self.guess = nn.Conv2d(32, 1, 1)
        self.up4 = nn.Sequential(_block(32 + 32 + 2, 32, 1), _block(32, 32), nn.Conv2d(32, 32, 1))
        self.detail = nn.Conv2d(32, 8, 1)
        self.last = nn.Conv2d(8, 4, 3, padding=1)

    def forward(self, colours: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """The log odds, and a first guess at them at a quarter of the size, for the loss."""
        stem, norm, to4, to8, to16, to32 = self.backbone
        own, other, last, box, rough = prompts.split(1, 1)
        prompts = torch.cat([own, other, own * (1 - last), other * last, last, box, rough], 1)
        prompts = prompts.contiguous(memory_format=torch.channels_last)
        at2 = norm(stem(colours) + self.early(2 * prompts))

        prompts = F.avg_pool2d(prompts, 2)
        marks, regions = (3 * prompts[:, :4]).clamp(max=1), prompts[:, 4:]
        masks = torch.cat([torch.maximum(regions[:, :1], regions[:, 2:]), regions[:, 1:2]], 1)
        sides = torch.cat([marks[:, :1], masks, marks[:, 1:2], 1 - masks], 1)
        at4 = to4(at2)
        looks = torch.cat([at4, F.avg_pool2d(colours, 4)], 1)
        at4 = at4 + self.again[0](torch.cat([2 * marks, regions, self.like4(looks, sides)], 1))

        marks, regions = F.max_pool2d(marks, 2), F.avg_pool2d(regions, 2)
        near = _nearness(marks, 0.04), _nearness(marks[:, :2], 0.15)
        hints = torch.cat([2 * marks, regions, *near], 1).to(at4.dtype)
        at8 = to8(at4)
        at8 = at8 + self.again[1](torch.cat([hints, self.like8(at8, F.avg_pool2d(sides, 2))], 1))

        hints = F.avg_pool2d(hints, 2)
        at16 = to16(at8)
        at32 = to32(at16 + self.again[2](hints))

        planes = self.up16(torch.cat([_doubled(at32), at16, hints], 1))
        planes = _doubled(self.up8(torch.cat([_doubled(planes), at8], 1)))
        guess = self.guess(planes)
        likely = guess.detach().sigmoid()
        likeness = self.settled(looks, torch.cat([likely, 1 - likely], 1))
        planes = self.up4(torch.cat([planes, at4, likeness, likely], 1))
        planes = (F.pixel_shuffle(planes, 2) + self.detail(at2)).relu()
        return F.pixel_shuffle(self.last(planes) + _doubled(guess), 2), guess
