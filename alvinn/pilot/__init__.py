"""From a camera's image to a decision. Loading a model and steering need only NumPy and Pillow.

    image → `gaze` → sight → `retina` → inputs → network → hill → `code` → steering

`confidence` says whether the network can drive this road. A `model` holds what was learned, and a `pilot` runs it on
one image. The `arbiter` works from frame to frame, with `choice`, `faults` and `timing`.

`tracing` exports this same arithmetic to ONNX, so from the retina on it keeps to the operations listed there.
"""
