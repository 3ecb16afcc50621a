"""Zarr stores: what they hold, and how they are read and written.

`schema` declares the variables, and `layout` and `chunks` turn them into files. `record` keeps all that is
needed to rebuild the metadata. `survey` finds out what is at a `location`, with `migration` for an older
format, `additions` for what the user saved there and `integrity` for damage. `reading` serves that to xarray.
For a `request`, `contents` loads it, `growth` makes room, and `writing` saves it under a `lease`.
"""
