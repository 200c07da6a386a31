"""Draws the plots and pages that commands write.

`figures` has what all plots share, and `html` builds self-contained pages. `paths` places a car's path in the camera's
picture, `unrolled` draws the unrolled road, and `preview` uses both to show an imported recording.
"""
