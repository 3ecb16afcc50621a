"""Stays that are nearly periodic.

An arm with no success is left after exactly N pulls. Where such arms are common, the totals have steps, kinks
and oscillations that a short Fourier series would miss.
"""
