# Fitted to a CSV or .xlsx file with one row for each arm.
_target_: pipeline.priors.Empirical
path: ???
fit: npmle  # npmle assumes no shape; beta is the beta-binomial maximum likelihood
# The columns' headers. A file needs trials or failures.
successes: successes
trials: trials
failures: failures
count: null  # in a frequency table, the column that says how many arms a row stands for
# For what the file leaves in doubt.
thousands: null  # comma or point
total_rows: null  # rows to leave out, by number or by a cell's text, as [14,15]
arm_rows: null  # rows to keep although they look like totals, or all
