"""Offline training, which learns from finished recordings.

loop.py        `train` and the training loop
loader.py      draws frames at random, and makes them into examples
validation.py  records the learning curve, and tests the finished pilot on held-out frames
"""
