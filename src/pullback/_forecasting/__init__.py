"""Train, tune and evaluate forecasters."""
