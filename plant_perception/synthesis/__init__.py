"""Generated leaves, plants, fields and sensors, with exact truth."""
