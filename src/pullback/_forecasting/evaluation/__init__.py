"""Baselines, forecast skill and long-term statistics."""
