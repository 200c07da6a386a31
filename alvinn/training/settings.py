"""Everything that can be chosen about training, with its default."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sim.errors import InputError, check_range

if TYPE_CHECKING:
    from alvinn.model.retina import Retina

DECAY = 1 / 800  # the default λ/m with the cross-entropy; see `penalty`
MAX_UNITS = 1024
MAX_HIDDEN_LAYERS = 8
LOSSES = ("cross-entropy", "mse")
LABELS = ("line", "path", "wheel")
OPTIMISERS = ("adam", "momentum", "lbfgs")


@dataclass(frozen=True)
class Settings:
    hidden: int | Sequence[int] = 64  # units in each hidden layer
    outputs: int = 30  # steering units; 1 is a single linear output, as in Hull's regression
    reconstruction: bool = True  # add outputs that reconstruct the input, from which confidence is estimated
    loss: str | None = None  # cross-entropy, or mean squared error for a linear output
    l2: float | None = None  # λ, in λ/(2m) Σθ², where m is the number of recorded frames; see `penalty`
    initial_range: float = 0.03  # about 1/√960, so that a hidden unit starts on the steep part of its sigmoid
    optimiser: str = "adam"
    learning_rate: float | None = None  # each optimiser has its own default
    epochs: int | None = None  # views for each frame, or L-BFGS iterations; the default depends on the lesson
    retina: "Retina | None" = None  # by default one is chosen to suit the lesson; see preprocessing.py
    views: bool = True  # train on shifted, turned and bent views of the frames
    clutter: bool = True
    decoys: bool = True
    channels: int = 3  # how many channels the chosen retina has; live learning has time for only one
    pace: bool = True  # also learn the speed or the throttle, if it varies; this needs more than one output
    gradient: Callable[..., Any] | None = None  # a student's backpropagation, in place of ours; see own_gradient.py
    labels: str = "line"  # steer for the teacher's usual line, for where the car went, or as the wheel was recorded

    def __post_init__(self) -> None:
        check_range("the number of hidden layers", len(self.hidden_layers), 1, MAX_HIDDEN_LAYERS)
        for units in self.hidden_layers:
            check_range("hidden", units, 1, MAX_UNITS, whole=True)
        check_range("outputs", self.outputs, 1, 200, whole=True)
        check_range("channels", self.channels, 1, 3, whole=True)
        check_range("l2", 0 if self.l2 is None else self.l2, 0, 1e6)
        check_range("initial range", self.initial_range, 0, 100)
        if self.learning_rate is not None:
            check_range("learning rate", self.learning_rate, 1e-9, 1e6)
        if self.epochs is not None:
            check_range("epochs", self.epochs, 1, 10_000, whole=True)
        chosen = ("loss", self.cost, LOSSES), ("optimiser", self.optimiser, OPTIMISERS), ("labels", self.labels, LABELS)
        for name, value, known in chosen:
            if value not in known:
                raise InputError(f"unknown {name} '{value}': choose from {', '.join(known)}")
        if self.optimiser == "lbfgs" and self.learning_rate is not None:
            raise InputError("L-BFGS chooses its own steps, so it takes no learning rate")
        if self.outputs == 1 and self.cost != "mse":
            raise InputError("a single output is linear, so its loss must be mse")
        if not (self.gradient is None or callable(self.gradient)):
            raise InputError("the gradient must be a function, not its name")
        if self.gradient and self.cost != "cross-entropy":
            raise InputError("your own gradient is for the cross-entropy, so it cannot train with mse")

    @property
    def hidden_layers(self) -> tuple[int, ...]:
        return tuple(self.hidden) if isinstance(self.hidden, Sequence) else (self.hidden,)

    @property
    def paced(self) -> bool:
        """Whether a pace may be learned. A pace is a hill, so it needs sigmoid outputs."""
        return self.pace and self.outputs > 1

    @property
    def reconstructs(self) -> bool:
        """Whether the network reconstructs its input, which needs sigmoid outputs."""
        return self.reconstruction and self.outputs > 1

    def penalty(self, frames: int) -> float:
        """Return λ for a lesson of this many frames.

        Without a weight penalty, a network ends up memorising the particular patches and shadows of its lesson.
        """
        if self.l2 is not None:
            return self.l2
        return frames * DECAY if self.cost == "cross-entropy" else 0.0

    @property
    def cost(self) -> str:
        return self.loss or ("mse" if self.outputs == 1 else "cross-entropy")


DEFAULTS = Settings()
# The published layer sizes, with ALVINN's cost and optimiser. The papers' views had no clutter.
_PAPERS = Settings(loss="mse", optimiser="momentum", clutter=False, decoys=False, channels=1, pace=False, labels="path")
PRESETS = {"1991": replace(_PAPERS, hidden=5, reconstruction=False), "1993": replace(_PAPERS, hidden=4)}
