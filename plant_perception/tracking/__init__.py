"""Keeps the ids of plants, leaves and branches from visit to visit."""
