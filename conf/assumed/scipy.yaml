# Build the policy for prior/scipy.yaml, whatever the true prior.
defaults:
  - /prior/scipy@_here_
