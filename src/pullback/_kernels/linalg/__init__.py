"""Matrix products, factorisations and least squares."""
