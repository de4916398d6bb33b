"""What the networks of all stages are built from, where they run, and their files."""
