"""Errors, validation, results, progress and formatting."""
