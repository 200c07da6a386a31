"""Backpropagation, and nothing of cars or files."""

from alvinn.net.check import GradientCheck, check_gradient
from alvinn.net.network import Network
from alvinn.net.optimisers import Adam, Momentum, lbfgs

__all__ = ["Adam", "GradientCheck", "Momentum", "Network", "check_gradient", "lbfgs"]
