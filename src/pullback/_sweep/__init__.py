"""Resumable parameter sweeps."""
