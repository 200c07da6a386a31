"""Recordings: in memory, on disk, and brought in from other tools."""
