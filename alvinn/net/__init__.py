"""Backpropagation. This package knows nothing about cars or files.

Start with `network`, which has the forward and backward passes. `costs` has the activations and costs, `layout` unrolls
the weights into one vector, and `optimisers` moves that vector downhill. `check` compares a gradient with finite
differences, and `mistakes` works out what is wrong with a student's gradient.
"""

from alvinn.net.check import GradientCheck, check_gradient
from alvinn.net.network import Network
from alvinn.net.optimisers import Adam, Momentum, lbfgs

__all__ = ["Adam", "GradientCheck", "Momentum", "Network", "check_gradient", "lbfgs"]
