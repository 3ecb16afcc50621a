# Everything runs in this process.
name: inline
