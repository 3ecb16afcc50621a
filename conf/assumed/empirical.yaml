# Build the policy for prior/empirical.yaml, whatever the true prior.
defaults:
  - /prior/empirical@_here_
