"""PilotNet (Bojarski et al., arXiv:1604.07316) in PyTorch: the peer for real recordings and for one decision."""

import numpy as np
import torch
from PIL import Image
from torch import nn

SIZE = (200, 66)
EPOCHS, BATCH = 8, 32


def pilotnet() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, kernel, stride in (
        (3, 24, 5, 2),
        (24, 36, 5, 2),
        (36, 48, 5, 2),
        (48, 64, 3, 1),
        (64, 64, 3, 1),
    ):
        layers += [nn.Conv2d(inputs, outputs, kernel, stride), nn.ELU()]
    layers += [nn.Flatten(), nn.Dropout(0.3)]
    for inputs, outputs in ((1152, 100), (100, 50), (50, 10)):
        layers += [nn.Linear(inputs, outputs), nn.ELU()]
    return nn.Sequential(*layers, nn.Linear(10, 1))


def decode(paths: list, crop: tuple[float, float, float, float]) -> torch.Tensor:
    def one(path: str) -> np.ndarray:
        with Image.open(path) as image:
            box = (crop[2] * image.width, crop[0] * image.height, crop[3] * image.width, crop[1] * image.height)
            return np.asarray(image.convert("RGB").resize(SIZE, Image.Resampling.BILINEAR, box))

    return torch.from_numpy(np.array([one(path) for path in paths])).permute(0, 3, 1, 2)


def fit(images: torch.Tensor, steering: np.ndarray, seed: int) -> nn.Module:
    """Mirroring at random, and Adam with a one-cycle rate of 1e-3."""
    torch.manual_seed(seed)
    model, labels = pilotnet(), torch.tensor(steering, dtype=torch.float32)
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=EPOCHS * -(-len(images) // BATCH))
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH):
            x, y, mirrored = images[rows] / 127.5 - 1, labels[rows], torch.rand(len(rows)) < 0.5
            x[mirrored], y[mirrored] = x[mirrored].flip(3), -y[mirrored]
            optimiser.zero_grad()
            nn.functional.mse_loss(model(x)[:, 0], y).backward()
            optimiser.step()
            schedule.step()
    return model.eval()


@torch.inference_mode()
def predict(model: nn.Module, images: torch.Tensor) -> np.ndarray:
    return torch.cat([model(part / 127.5 - 1)[:, 0] for part in images.split(128)]).numpy()
