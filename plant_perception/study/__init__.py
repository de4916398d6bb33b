"""A study as its users meet it: reading it, giving ids, and correcting them."""
