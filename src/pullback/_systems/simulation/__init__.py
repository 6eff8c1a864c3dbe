"""Simulate systems: blocks, batches, ensembles, divergence and precision."""
