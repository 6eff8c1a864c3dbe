"""Iteration of maps and integration of ordinary differential equations."""
