"""Scores of a study against the user's own labels and measurements."""
