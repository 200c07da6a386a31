"""An exercise: write backpropagation, and let it teach the car. docs/backpropagation.md has the equations.

Copy this file to your own folder and fill in `gradient`. Then, in that folder:

    alvinn gradcheck --gradient my_gradient:gradient      # says which layer is off, and often why
    alvinn train mine.drive --gradient my_gradient:gradient
    alvinn --gradient my_gradient:gradient                # the cockpit, learning with your code
"""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def with_bias(a):
    """A column of ones in front."""
    return np.insert(a, 0, 1, axis=1)


def roll(sizes, theta):
    """The matrices Θ(1), Θ(2), ... Each has a row for each unit of the next layer, and the bias in column 0."""
    shapes = [(sizes[layer + 1], sizes[layer] + 1) for layer in range(len(sizes) - 1)]
    parts = np.split(theta, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [part.reshape(shape, order="F") for part, shape in zip(parts, shapes, strict=True)]


def unroll(matrices):
    return np.concatenate([matrix.ravel(order="F") for matrix in matrices])


def gradient(sizes, theta, x, y, l2):
    """∂J/∂θ, unrolled like `theta`.

    `sizes` counts the units in each layer, inputs first. `x` and `y` have a row for each of the m examples. J is the
    cross-entropy, summed over the outputs and averaged over the examples, plus l2/(2m) times the squared weights,
    biases left out.
    """
    # 1. Forward: from x, work out each layer's activations a, and keep them.
    # 2. The error δ at the outputs.
    # 3. Backward, a layer at a time: the gradient of its Θ, and then the δ of the layer before.
    # 4. Add the penalty, and unroll.
    raise NotImplementedError("this is yours to write")
