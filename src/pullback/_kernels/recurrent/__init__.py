"""Updates and Jacobians of recurrent networks."""
