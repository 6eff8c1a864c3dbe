"""Forecasters, predictors and their parts."""
