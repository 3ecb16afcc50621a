"""Turns a Hydra command line into requests.

Hydra's own multirun composes every job, at a tenth of a second each. Here Hydra parses the overrides and
composes each option of a group once, and the swept values are laid over plain dicts.
"""
