"""Ways to run a trained pilot on a car.

`donkey` has the parts for Donkey Car's vehicle loop. `onnx_export` writes a pilot as an ONNX file, using `tracing` to
turn the pilot's NumPy code into a graph.
"""
