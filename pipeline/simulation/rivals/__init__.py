"""The families of the rival policies and of the user's own.

Planning a sweep calls only a family's `seconds`, so each keeps numba in a sibling `_kernel` module.
"""
