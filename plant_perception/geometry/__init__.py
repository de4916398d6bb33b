"""Neighbours, voxels and geodesics: what several stages need."""
