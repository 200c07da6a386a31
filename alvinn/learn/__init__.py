"""From recordings to pilots.

Training reads a recording, and never the true road: frames, steering, speed, throttle, the camera's and the car's
geometry if that is known, and two marks on each frame, whether it is erased and which lesson it belongs to.

A `lesson` is frames with `labels`. `examples` makes them into inputs and targets, with `views`, `clutter` and
`decoys`, and `descent` takes a step downhill on those. `confidence` is fitted last. A `trainer` holds these together,
for learning `offline` or `live`.
"""
