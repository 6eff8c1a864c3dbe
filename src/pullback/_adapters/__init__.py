"""Conversion of other libraries' networks to Systems. Each library is imported on demand."""
