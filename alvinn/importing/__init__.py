"""Other tools' recordings, by one pipeline. docs/import.md says what it takes.

`containers` opens the folder or archive, and `search` finds its logs. `tables` and `tubs` read each as a table,
`columns` says which column is which, and `log` pairs the rows with their `pictures`. `assemble` decodes those, and has
`clock` and `units` settle the time and the steering. What is known of each tool is in `layouts`.
"""

from alvinn.importing.assemble import Excerpt, Imported, Rows, identify, import_recording
from alvinn.importing.containers import Container, is_log

__all__ = ["Container", "Excerpt", "Imported", "Rows", "identify", "import_recording", "is_log"]
