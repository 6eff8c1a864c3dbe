"""The paper's experiments, each of which computes a table as a list of rows."""
