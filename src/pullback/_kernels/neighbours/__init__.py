"""Distances, neighbour searches, pair counts and box counts."""
