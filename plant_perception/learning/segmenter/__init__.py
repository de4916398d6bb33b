"""Training of the segmenter on labelled scans and simulated plants."""
