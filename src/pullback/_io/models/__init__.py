"""Model files: pullback's own format, and other programs' networks."""
