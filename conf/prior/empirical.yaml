# Fitted to a CSV or .xlsx file with one row for each arm.
_target_: pipeline.priors.Empirical
path: ???
fit: npmle  # npmle assumes no shape; beta is the beta-binomial maximum likelihood
# The columns' headers. A file needs trials or failures.
successes: successes
trials: trials
failures: failures
