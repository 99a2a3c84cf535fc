"""A small PyTorch model of each family that fastops.onnx is meant for, with random weights."""

import torch
import transformers
from torch import nn
from torch.nn import functional

CLASSES = 7


class Outputs(nn.Module):
    """Some fields of the result of a model from transformers."""

    def __init__(self, model, fields=("logits",), **options):
        super().__init__()
        self.model, self.fields, self.options = model, fields, options

    def chosen(self, **inputs):
        result = self.model(**inputs, **self.options)
        return tuple(result[field] for field in self.fields)

    def forward(self, pixels):
        return self.chosen(pixel_values=pixels)


class TextOutputs(Outputs):
    def forward(self, ids, mask, types):
        return self.chosen(input_ids=ids, attention_mask=mask, token_type_ids=types)


def classifier(family, **config):
    settings = getattr(transformers, f"{family}Config")(num_labels=CLASSES, **config)
    return getattr(transformers, f"{family}ForImageClassification")(settings)


def unit(inputs, outputs, size=1, stride=1, activation=nn.SiLU, groups=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Gate(nn.Sequential):
    def forward(self, x):
        return super().forward(x) * x


def mobilenet_v3():
    def block(inputs, wide, outputs, size, stride, activation):
        squeeze = nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, 8, 1), nn.ReLU()
        return (Residual if (inputs, stride) == (outputs, 1) else nn.Sequential)(
            unit(inputs, wide, activation=activation),
            unit(wide, wide, size, stride, activation, groups=wide),
            Gate(*squeeze, nn.Conv2d(8, wide, 1), nn.Hardsigmoid()),
            unit(wide, outputs, activation=nn.Identity),
        )

    return nn.Sequential(
        unit(3, 16, 3, 2, nn.Hardswish),
        block(16, 40, 24, 3, 2, nn.ReLU),
        block(24, 72, 24, 5, 1, nn.Hardswish),
        unit(24, 48, activation=nn.Hardswish),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, 32), nn.Hardswish(), nn.Linear(32, CLASSES)),
    )


class Level(nn.Module):
    """Of a U-Net. What comes up from below is padded to the size of what skips it."""

    def __init__(self, inputs, width, depth, bilinear):
        super().__init__()
        self.down = nn.Sequential(unit(inputs, width, 3, 1, nn.ReLU), unit(width, width, 3, 1, nn.ReLU))
        self.below = None
        if depth:
            grow = nn.ConvTranspose2d(2 * width, width, 2, 2)
            if bilinear:
                grow = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=depth % 2 == 0)
            self.below = nn.Sequential(nn.MaxPool2d(2), Level(width, 2 * width, depth - 1, bilinear), grow)
            self.up = unit((3 if bilinear else 2) * width, width, 3, 1, nn.ReLU)

    def forward(self, x):
        x = self.down(x)
        if self.below is None:
            return x
        y = self.below(x)
        y = functional.pad(y, [0, x.shape[3] - y.shape[3], 0, x.shape[2] - y.shape[2]])
        return self.up(torch.cat([x, y], 1))


def unet(bilinear):
    return nn.Sequential(Level(3, 12, 2, bilinear), nn.Conv2d(12, 2, 1))


class C3(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        half = outputs // 2
        self.main = nn.Sequential(unit(inputs, half), Residual(unit(half, half), unit(half, half, 3)))
        self.side, self.join = unit(inputs, half), unit(outputs, outputs)

    def forward(self, x):
        return self.join(torch.cat([self.main(x), self.side(x)], 1))


class C2f(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        half = outputs // 2
        self.first, self.join = unit(inputs, outputs), unit(3 * half, outputs)
        self.main = Residual(unit(half, half, 3), unit(half, half, 3))

    def forward(self, x):
        side, main = self.first(x).chunk(2, 1)
        return self.join(torch.cat([side, main, self.main(main)], 1))


class PyramidPooling(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.join = unit(width, width // 2), unit(2 * width, width)

    def forward(self, x):
        levels = [self.first(x)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.join(torch.cat(levels, 1))


def cells(x):
    """The column and row of each pixel, of shape (H, W, 2)."""
    rows, columns = torch.meshgrid(*(torch.arange(n, dtype=x.dtype) for n in x.shape[2:]), indexing="ij")
    return torch.stack([columns, rows], 2)


class AnchorHead(nn.Module):
    """YOLOv5's: a box, its objectness and its classes for three anchors at each pixel."""

    axis = 1

    def __init__(self, width, stride):
        super().__init__()
        self.predict, self.stride = nn.Conv2d(width, 3 * (5 + CLASSES), 1), stride
        self.register_buffer("anchors", stride * (0.5 + torch.rand(1, 3, 1, 1, 2)))

    def forward(self, x):
        batch, _, height, width = x.shape
        raw = self.predict(x).view(batch, 3, -1, height, width).permute(0, 1, 3, 4, 2).contiguous()
        centre, size, scores = raw.sigmoid().split([2, 2, 1 + CLASSES], 4)
        boxes = (centre * 2 + (cells(x) - 0.5)) * self.stride, (size * 2) ** 2 * self.anchors
        return torch.cat(boxes, 4).view(batch, -1, 4), scores.reshape(batch, -1, 1 + CLASSES)


class DistributionHead(nn.Module):
    """YOLOv8's: the distance to each side of a box is the mean of a distribution over 16 bins."""

    axis = 2

    def __init__(self, width, stride):
        super().__init__()
        self.sides, self.classes = (
            nn.Sequential(unit(width, 16, 3), nn.Conv2d(16, n, 1)) for n in (64, CLASSES)
        )
        self.stride = stride
        self.register_buffer("bins", torch.arange(16.0).view(1, 16, 1, 1))

    def forward(self, x):
        batch = x.shape[0]
        raw = torch.cat([self.sides(x), self.classes(x)], 1).view(batch, 64 + CLASSES, -1)
        sides, scores = raw.split([64, CLASSES], 1)
        chances = sides.view(batch, 4, 16, -1).transpose(2, 1).softmax(1)
        before, after = functional.conv2d(chances, self.bins).view(batch, 4, -1).chunk(2, 1)
        centres = (cells(x) + 0.5).view(-1, 2).transpose(0, 1).unsqueeze(0)
        low, high = centres - before, centres + after
        return torch.cat([(low + high) / 2, high - low], 1) * self.stride, scores.sigmoid()


class Yolo(nn.Module):
    """With two scales. Boxes and scores are separate outputs, so that each is compared at its own size."""

    def __init__(self, stem, block, head):
        super().__init__()
        self.fine = nn.Sequential(unit(3, 8, stem, 2), unit(8, 16, 3, 2), block(16, 16))
        self.coarse = nn.Sequential(unit(16, 32, 3, 2), PyramidPooling(32))
        self.up, self.shrink, self.down = block(48, 16), unit(16, 16, 3, 2), unit(48, 32)
        self.heads = nn.ModuleList([head(16, 4), head(32, 8)])

    def forward(self, x):
        fine = self.fine(x)
        coarse = self.coarse(fine)
        fine = self.up(torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], 1))
        coarse = self.down(torch.cat([self.shrink(fine), coarse], 1))
        found = zip(self.heads[0](fine), self.heads[1](coarse), strict=True)
        return tuple(torch.cat(parts, self.heads[0].axis) for parts in found)


ENCODER = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 80}


def vit(attention, **options):
    config = {"image_size": 32, "patch_size": 8, "attn_implementation": attention, **ENCODER}
    return Outputs(classifier("ViT", **config), **options)


def bert(attention):
    config = transformers.BertConfig(vocab_size=100, attn_implementation=attention, **ENCODER)
    return TextOutputs(transformers.BertModel(config), ("last_hidden_state", "pooler_output"))


def mobilenet_v2():
    model = classifier("MobileNetV2", depth_multiplier=0.25, tf_padding=False, finegrained_output=False)
    layers = model.mobilenet_v2.layer
    model.mobilenet_v2.layer = nn.ModuleList(layers[i] for i in (0, 1, 2, 5, 9, 12, 15))  # few of the repeats
    return Outputs(model)


def efficientnet():
    stages = {"in_channels": [32, 16], "out_channels": [16, 24], "kernel_sizes": [3, 5], "strides": [1, 2]}
    stages |= {"num_block_repeats": [1, 2], "expand_ratios": [1, 6]}
    scale = {"width_coefficient": 0.1, "depth_coefficient": 1.0, "hidden_dim": 128}
    return Outputs(classifier("EfficientNet", **stages, **scale))


BUILDERS = {
    "resnet": lambda: Outputs(classifier("ResNet", embedding_size=16, hidden_sizes=[32, 80], depths=[2, 1])),
    "resnet-basic": lambda: Outputs(
        classifier("ResNet", layer_type="basic", embedding_size=32, hidden_sizes=[32, 48], depths=[1, 2])
    ),
    "mobilenet-v2": mobilenet_v2,
    "mobilenet-v3": mobilenet_v3,
    "efficientnet": efficientnet,
    "convnext": lambda: Outputs(classifier("ConvNext", num_stages=2, hidden_sizes=[24, 40], depths=[1, 2])),
    "unet-transposed": lambda: unet(bilinear=False),
    "unet-bilinear": lambda: unet(bilinear=True),
    "yolo-v5": lambda: Yolo(6, C3, AnchorHead),
    "yolo-v8": lambda: Yolo(3, C2f, DistributionHead),
    "vit": lambda: vit("sdpa", interpolate_pos_encoding=True),
    "vit-eager": lambda: vit("eager"),
    "bert": lambda: bert("sdpa"),
    "bert-eager": lambda: bert("eager"),
}


def build(name):
    """No weight, bias or statistic is left at a value such as 0 or 1, which would hide a fault."""
    torch.manual_seed(0)
    model = BUILDERS[name]().eval().requires_grad_(False)
    for label, tensor in [*model.named_parameters(), *model.named_buffers()]:
        if label.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.2)
        elif tensor.ndim == 1 and tensor.is_floating_point():
            tensor.uniform_(0.6, 1.4)
        elif isinstance(tensor, nn.Parameter):
            tensor.normal_(0, (1.5 / tensor[0].numel()) ** 0.5)
    return model
