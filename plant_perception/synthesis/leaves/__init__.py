"""Single leaves of known size: procedural ones, ones from a generator trained on real leaves, and their scans."""
