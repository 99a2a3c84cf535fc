"""Says what a photograph shows, with ResNet-50 on fastops.

The first run downloads the model from Hugging Face (100 MB) and exports it to ONNX, for which it needs the
extra `models`. Later runs need only onnx and Pillow.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import fastops
from fastops import image, nn
from fastops._support.extras import require
from fastops.onnx import InferenceSession

SIDE, CROP = 224, 0.875  # how the model is meant to be shown a picture
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's red, green and blue


def read_rgb(path: Path | None) -> NDArray[Any]:
    """The default is Stefan van der Walt's cat Chelsea, which scikit-image ships."""
    if path is None:
        return np.asarray(require("skimage.data", "the default photograph", "peers").chelsea())
    with Image.open(path) as photo:
        return np.asarray(ImageOps.exif_transpose(photo).convert("RGB"))


def prepare(rgb: NDArray[Any]) -> NDArray[Any]:
    """The square in the middle, as a batch of one."""
    side = round(CROP * min(rgb.shape[:2]))
    top, left = ((length - side) // 2 for length in rgb.shape[:2])
    small = image.resize(rgb[top : top + side, left : left + side], (SIDE, SIDE), method="cubic")
    return image.to_tensor(small, mean=MEAN, std=STD)


def export(model_path: Path, labels_path: Path) -> None:
    torch, transformers = (require(name, "the first run", "models") for name in ("torch", "transformers"))
    print(f"exporting microsoft/resnet-50 to {model_path}")
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    labels_path.write_text("\n".join(label for _, label in sorted(model.config.id2label.items())), "utf-8")
    unfinished = model_path.with_suffix(".part")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (torch.zeros(1, 3, SIDE, SIDE),),
            unfinished,
            dynamo=False,
            input_names=["pixels"],
            output_names=["logits"],
            dynamic_axes={"pixels": {0: "batch"}, "logits": {0: "batch"}},
        )
    unfinished.replace(model_path)


def classify(rgb: NDArray[Any], session: InferenceSession) -> NDArray[Any]:
    """The probability of each class."""
    (logits,) = session.run(None, {"pixels": prepare(rgb)})
    return nn.softmax(logits[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="a JPEG, or any picture that Pillow opens")
    parser.add_argument("--folder", type=Path, default=Path("build"), help="keeps the model (default: build)")
    options = parser.parse_args()
    model_path, labels_path = options.folder / "resnet-50.onnx", options.folder / "resnet-50.txt"
    try:
        rgb = read_rgb(options.photo)
    except (OSError, ValueError, ImportError, Image.DecompressionBombError) as error:
        parser.error(f"{options.photo or 'no photo was given'}: {error}")
    try:
        if not (model_path.exists() and labels_path.exists()):
            options.folder.mkdir(parents=True, exist_ok=True)
            export(model_path, labels_path)
        session, labels = InferenceSession(model_path), labels_path.read_text("utf-8").splitlines()
    except (OSError, ValueError, ImportError) as error:
        parser.error(f"{model_path}: {error}")
    classify(rgb, session)  # the first run for a shape also makes its plan
    start = time.perf_counter()
    probabilities = classify(rgb, session)
    took = 1e3 * (time.perf_counter() - start)
    for best in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[best]:6.1%}  {labels[best]}")
    print(f"{took:.0f} ms, tier {fastops.active_tier()}, {fastops.get_num_threads()} thread(s)")


if __name__ == "__main__":
    main()
