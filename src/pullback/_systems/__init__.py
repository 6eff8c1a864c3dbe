"""Driven and autonomous dynamical systems."""
