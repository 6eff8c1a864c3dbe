"""Dimension estimators for point sets: scaling curves, their fits and their intervals."""
