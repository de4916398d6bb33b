"""The study: its SQLite store, identities, corrections, tables and report."""
