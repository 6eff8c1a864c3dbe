"""Delimited text: its encoding, dialect, header and rows."""
