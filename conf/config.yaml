defaults:
  - _self_
  - prior: uniform
  - policy: fixed_run
  - m_dist: tail
  - assumed: null
  - cluster: local
  - experiment: null

assumed: null

horizon: 1e9  # pulls a replicate, 1 to 1e15
replicates: 200  # independent runs a cell; 0 computes the exact values alone
seed: 0  # with a cell's prior and policy, it fixes every draw
checkpoints: 4  # so many a decade, or a list of pull counts, or all
exact: true  # also compute expected_regret
optimum: null  # also compute least_regret; null: for up to 50 priors and 1,000 checkpoints
question: ""  # what the sweep asks, which its report answers
answer: {}  # what the report's table shows: +answer.measure=gap
store: null  # a path or URL; null: results/<experiment>-<fingerprint>.zarr
dry_run: false  # print the plan and stop
repair: false  # read back every finished chunk, and recompute the damaged ones
max_cells: 1e6  # refuse a larger grid
max_cpu_hours: null  # stop a sweep that would take longer; null: 12 a core here, 1,000 on a cluster
max_gigabytes: 100  # refuse a sweep that would write more
storage_options: {}  # for fsspec: +storage_options.endpoint_url=...
