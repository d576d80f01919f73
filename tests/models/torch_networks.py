"""PyTorch networks to compare with. They share no code with jaxda's."""

from collections import OrderedDict

import torch
from torch import nn


def lenet(channels):
    return nn.Sequential(
        *(nn.Conv2d(channels, 32, 5, bias=False), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 48, 5, bias=False), nn.BatchNorm2d(48), nn.ReLU(), nn.MaxPool2d(2)),
        FlattenChannelsLast(),
        *(nn.LazyLinear(100, bias=False), nn.BatchNorm1d(100), nn.ReLU()),
        *(nn.Linear(100, 100, bias=False), nn.BatchNorm1d(100), nn.ReLU()),
    )


def svhnnet(channels):
    def conv(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 5, 1, 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()

    return nn.Sequential(
        *(*conv(channels, 64), nn.MaxPool2d(3, 2, ceil_mode=True)),
        *(*conv(64, 64), nn.MaxPool2d(3, 2, ceil_mode=True)),
        *conv(64, 128),
        FlattenChannelsLast(),
        *(nn.LazyLinear(3072, bias=False), nn.BatchNorm1d(3072), nn.ReLU()),
        *(nn.Linear(3072, 2048, bias=False), nn.BatchNorm1d(2048), nn.ReLU()),
    )


def convnet(channels):
    return nn.Sequential(
        *(nn.Conv2d(channels, 32, 5, 1, 2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5, 1, 2), nn.ReLU(), nn.MaxPool2d(2)),
        *(FlattenChannelsLast(), nn.LazyLinear(1024), nn.ReLU()),
    )


class FlattenChannelsLast(nn.Module):
    def forward(self, x):
        return x.permute(0, 2, 3, 1).flatten(1)


def alexnet():
    """torchvision's AlexNet, through its second hidden layer."""
    features = nn.Sequential(
        *(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, 1, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, 1, 1), nn.ReLU()),
        *(nn.Conv2d(384, 256, 3, 1, 1), nn.ReLU()),
        *(nn.Conv2d(256, 256, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(3, 2)),
    )
    classifier = nn.Sequential(
        *(nn.Dropout(), nn.Linear(9216, 4096), nn.ReLU()),
        *(nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU()),
    )
    return nn.Sequential(OrderedDict(features=features, flat=nn.Flatten(), classifier=classifier))


class Residual(nn.Module):
    def __init__(self, stride, *convolutions):
        super().__init__()
        self.depth = len(convolutions)
        for i, conv in enumerate(convolutions, 1):
            self.add_module(f"conv{i}", conv)
            self.add_module(f"bn{i}", nn.BatchNorm2d(conv.out_channels))
        inputs, self.outputs = convolutions[0].in_channels, convolutions[-1].out_channels
        self.downsample = nn.Identity()
        if inputs != self.outputs:
            projection = _conv(inputs, self.outputs, 1, stride)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(self.outputs))

    def forward(self, x):
        y = self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(x)))))
        if self.depth == 3:
            y = self.bn3(self.conv3(torch.relu(y)))
        return torch.relu(y + self.downsample(x))


def _conv(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


def _basic(inputs, width, stride):
    return Residual(stride, _conv(inputs, width, 3, stride), _conv(width, width, 3))


def _bottleneck(inputs, width, stride):
    middle = _conv(width, width, 3, stride)
    return Residual(stride, _conv(inputs, width, 1), middle, _conv(width, 4 * width, 1))


def _resnet(block, depths):
    parts = OrderedDict(
        conv1=_conv(3, 64, 7, 2), bn1=nn.BatchNorm2d(64), relu=nn.ReLU(), max=nn.MaxPool2d(3, 2, 1)
    )
    inputs = 64
    for i, (depth, width) in enumerate(zip(depths, (64, 128, 256, 512), strict=True), 1):
        layer = parts[f"layer{i}"] = nn.Sequential()
        for j in range(depth):
            layer.append(block(inputs, width, 2 if i > 1 and j == 0 else 1))
            inputs = layer[-1].outputs
    return nn.Sequential(parts | {"mean": nn.AdaptiveAvgPool2d(1), "flat": nn.Flatten()})


def resnet18():
    return _resnet(_basic, (2, 2, 2, 2))


def resnet50():
    return _resnet(_bottleneck, (3, 4, 6, 3))


@torch.no_grad()
def perturb(network):
    """Moves every vector off its initial zeros or ones, behind which a mix-up could hide."""
    for name, tensor in network.state_dict().items():
        if tensor.ndim == 1 or "cls_token" in name:
            tensor += 0.1 * torch.randn_like(tensor)
    return network


def channels_first(images):
    return torch.from_numpy(images).permute(0, 3, 1, 2)
