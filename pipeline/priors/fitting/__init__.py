"""From a file of real arms to a prior: reading the counts, and the two fits."""
