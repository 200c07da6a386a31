"""Connects alvinn to the simulator in `sim`.

`adapters` lets a pilot, an arbiter or a user's own policy drive in the simulator's loop. `record` turns a simulated
drive into a recording. `venue` chooses the roads, the car and the track for a drive.
"""
