"""Bandits with finitely many arms: which to pull, and what each policy is worth."""
