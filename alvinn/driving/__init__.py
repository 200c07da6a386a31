"""Driving with trained models: camera images go in, and steering, pace and hand-backs come out.

`pilot` runs one model on one image. `arbiter` runs several pilots over time, using `selection` to choose among them,
`delay` to time the steering, and `faults` and `wiring` to notice a failed camera or reversed steering. `open_loop`
plays a recording to an arbiter.
"""
