"""Data augmentation: training pictures of situations that the recording does not show.

views.py    warps a frame as if the car were shifted or turned, or the road were bent
corners.py  warps a straight road into a made-up corner, to teach a speed
clutter.py  paints shadows, spots and noise over a view
decoys.py   makes pictures that are not the network's road
"""
