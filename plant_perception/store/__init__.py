"""The SQLite file of a study: all SQL, and the migrations."""
