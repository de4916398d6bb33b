"""The files that are made from a study: tables, labelled clouds, BrAPI and the report."""
