"""The input of an analysis: its source, validation and provenance."""
