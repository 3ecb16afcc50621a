# A Dask scheduler that is already running. Give its address or its scheduler file.
name: remote
address: null
scheduler_file: null
tls_ca_file: null  # null for all three: as in Dask's own configuration
tls_cert: null
tls_key: null
