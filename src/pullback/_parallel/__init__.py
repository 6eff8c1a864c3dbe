"""Threads, process pools and Dask."""
