"""Training the plausibility model on sound plants and on ones that are broken on purpose."""
