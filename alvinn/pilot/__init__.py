"""From a camera's image to a decision. Loading a model and steering need only NumPy and Pillow.

    image → `gaze` → sight → `retina` → 960 inputs → network → hill → `code` → steering

`familiarity` says whether the road is the network's own, and `second_look` steadies its steering and checks it. A
`model` holds what was learned, and a `pilot` runs it on one image. The `arbiter` chooses among pilots from frame to
frame, with `camera_faults` and `timing`.

`tracing` exports this same arithmetic to ONNX, so from the retina on it keeps to the operations listed there.
"""
