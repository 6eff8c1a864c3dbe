"""Results as figures, HTML and terminal text."""
