"""What `exact` and `simulation` both know about one arm's stay. See docs/methods/exact-boundaries.md.

`nodes` turns a prior into a finite list of arms, `outline` reads a boundary's shape, and `lattice` counts the
orders of pulls that a boundary lets through. θ is an arm's chance of success, and v = 1 − θ.
"""
