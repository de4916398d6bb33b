"""Training the leaf generator, and fitting the trait estimators to its leaves."""
