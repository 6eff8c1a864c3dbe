"""Fit and validate readouts."""
