"""Imports recordings that other tools made. Every format goes through one pipeline; docs/import.md lists the formats.

1. `containers` opens the folder or archive, and `search` finds the logs in it.
2. `tables` and `tubs` read each log as a table of text. `cells` parses the numbers, flags and times in the table.
3. `columns` works out which column is which.
4. `log` turns each row into a frame. `pairing` finds the row's picture, using `pictures` and `video`.
5. `assemble` decodes the pictures and builds the recording. `clock` converts the times, `units` converts the steering
   and the throttle, and `mounting` checks that the camera is upright.

`layouts` holds what is known about each tool's format.
"""

from alvinn.importing.assemble import Excerpt, Imported, Rows, identify, import_recording
from alvinn.importing.containers import Container, is_log

__all__ = ["Container", "Excerpt", "Imported", "Rows", "identify", "import_recording", "is_log"]
