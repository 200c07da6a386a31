"""Other tools' recordings. docs/import.md lists the formats. The source folder is only ever read."""

from alvinn.data.importers.assemble import Imported, identify, import_recording

__all__ = ["Imported", "identify", "import_recording"]
