# Fitted to a CSV or .xlsx file of counts. A row is one arm, unless by or count is set.
_target_: pipeline.priors.Empirical
path: ???
fit: npmle  # npmle assumes no shape; beta is the beta-binomial maximum likelihood
# The columns' headers. A file needs trials or failures.
successes: successes
trials: trials
failures: failures
by: null  # the column, or the list of columns, that names the arm, if an arm has several rows
count: null  # in a frequency table, the column that says how many arms a row stands for
sheet: null  # of a workbook; by default the one that was open when it was saved
# For what the file leaves in doubt.
blank: null  # 0, if a blank count means none
thousands: null  # comma or point
total_rows: null  # rows to leave out, by number or by a cell's text, as [14,15]
arm_rows: null  # rows to keep although they look like totals, or all
