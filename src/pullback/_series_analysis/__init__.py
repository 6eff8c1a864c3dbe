"""Tests and estimates that depend on time order: embedding, stationarity, surrogates, exponents."""
