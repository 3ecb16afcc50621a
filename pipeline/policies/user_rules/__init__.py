"""Turns a function of the user into a rule: freezes it, checks its settings, and compiles it."""
