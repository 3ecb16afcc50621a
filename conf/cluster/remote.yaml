# A Dask scheduler that is already running. Give its address or its scheduler file.
name: remote
address: null  # such as tls://head:8786
scheduler_file: null  # the file that the scheduler wrote
tls_ca_file: null  # null for all three: as in Dask's own configuration
tls_cert: null  # this client's certificate
tls_key: null  # and its key
