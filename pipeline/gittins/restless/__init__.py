"""Chains that also move while they rest: Whittle indices."""
