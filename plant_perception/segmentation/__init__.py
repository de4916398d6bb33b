"""From a cloud to its ground, its plants and their organs."""
