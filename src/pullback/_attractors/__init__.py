"""Analyses that combine a `System` with attractor geometry: fibres, bounds and input spaces."""
