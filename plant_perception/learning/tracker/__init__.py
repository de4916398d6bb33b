"""Learns the costs by which leaves are matched."""
