"""From a frame to a decision. Loading a model and steering need only NumPy and Pillow."""
