"""Measure a driven network, classify the measurements and explain them."""
