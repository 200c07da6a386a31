"""Other tools' recordings. docs/import.md lists the formats. The source folder is only ever read."""

from alvinn.data.importers.assemble import Imported, import_recording

__all__ = ["Imported", "import_recording"]
