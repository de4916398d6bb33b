"""Length, width and area of whole blades, with their standard deviations."""
