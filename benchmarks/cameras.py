"""Changes of camera, for uint8 (cars, 30, 32, 3) frames. Confidence is fitted with only the MILD ones."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, rotate, uniform_filter1d, zoom

Change = Callable[[np.ndarray], np.ndarray]
_DOWN, _RIGHT = np.indices((30, 32, 1))[:2] / np.array([29, 31])[:, None, None, None] * 2 - 1


def _jpeg(frames: np.ndarray, quality: int) -> np.ndarray:
    """At a camera's size, which is 128×120 for a frame."""

    size = (max(frames.shape[2], 128), max(frames.shape[1], 120))

    def one(frame: np.ndarray) -> Image.Image:
        Image.fromarray(frame.astype(np.uint8)).resize(size).save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file).resize(frames.shape[2:0:-1], Image.Resampling.BOX)

    return np.array(list(map(one, frames)))


def _blurred(frames: np.ndarray, pixels: float) -> np.ndarray:
    return gaussian_filter(frames, (0, pixels, pixels, 0))


def _saturated(frames: np.ndarray, times: float) -> np.ndarray:
    return frames + (times - 1) * (frames - frames.mean(axis=3, keepdims=True))


MILD: dict[str, Change] = {
    "darker": lambda frames: 0.7 * frames,
    "brighter": lambda frames: 1.2 * frames,
    "overexposed": lambda frames: 1.6 * frames,
    "gamma 0.75": lambda frames: 255 * (frames / 255) ** 0.75,
    "gamma 1.35": lambda frames: 255 * (frames / 255) ** 1.35,
    "warmer": lambda frames: frames * [1.12, 1, 0.88],
    "cooler": lambda frames: frames * [0.88, 1, 1.12],
    "paler": lambda frames: _saturated(frames, 0.65),
    "richer": lambda frames: _saturated(frames, 1.35),
    "softer": lambda frames: _blurred(frames, 0.7),
    "sharper": lambda frames: 2 * frames - _blurred(frames, 1),
    "compressed": lambda frames: _jpeg(frames, 25),
}
FAULTS: dict[str, Change] = {
    "vignette": lambda frames: frames * (1 - 0.35 * (_DOWN**2 + _RIGHT**2)),
    "camera rolled 4°": lambda frames: rotate(frames, 4, (1, 2), reshape=False, order=1, mode="nearest"),
    "zoomed 1.2×": lambda frames: zoom(frames, (1, 1.2, 1.2, 1), order=1)[:, 3:33, 3:35],
    "sideways smear": lambda frames: uniform_filter1d(frames, 4, axis=2),
    "16 levels": lambda frames: frames // 16 * 16 + 8,
    "dead columns": lambda frames: frames * (np.arange(32) % 11 != 7)[:, None],
    "flicker bands": lambda frames: frames * (1 + 0.25 * np.sin(9 * _DOWN + frames[:, :1, :1, :1])),
    "a third covered": lambda frames: np.where(_RIGHT > 0.33, 25, frames),
    "red and blue swapped": lambda frames: frames[..., ::-1],
    "mirrored": lambda frames: frames[:, :, ::-1],
}


def filmed(change: Change, frames: np.ndarray) -> np.ndarray:
    return (change(frames.astype(float)) + 0.5).clip(0, 255).astype(np.uint8)
