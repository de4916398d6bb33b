"""What the season shows: growth, plots and genotypes."""
