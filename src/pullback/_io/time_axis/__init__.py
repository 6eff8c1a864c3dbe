"""The time axis of a table: its columns, dates and step."""
