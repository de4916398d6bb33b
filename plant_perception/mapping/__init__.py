"""From frames and poses to stretches of a fused map. A bag and a live drive take the same way."""
