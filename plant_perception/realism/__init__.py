"""Architecture features, and scores of how real a structure looks."""
