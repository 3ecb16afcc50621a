"""Zarr stores: what they hold, and how they are read and written.

`schema` declares the variables, and `layout`, `chunks` and `metadata` turn them into files. `record` keeps
all that is needed to rebuild the metadata. `survey` finds out what is at a `location`, with `migration` for
an older format and `additions` for what the user saved there. `integrity` checks each chunk, with `digests`
for those that another program saved. `reading` serves a store to xarray. For a `request`, `contents` loads
it, `growth` makes room, and `writing` saves it under a `lease`.
"""
