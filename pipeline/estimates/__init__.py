"""Each cell's mean regret with its uncertainty, and which policy is best.

A sweep's closing table and every analysis take their answers from here, so they cannot disagree.
"""
