"""Builds tracks from users' files and arrays.

`files` reads each format into a `Centreline`, which `centreline` defines, and `csv_file` reads tables of text.
`pieces` joins separate lines into one road, and `one_lap` picks the part of that road to drive. `building` smooths
the result into a `Track`. Start with `building.load_track`.
"""
