# Build the policy for prior/uniform.yaml, whatever the true prior.
defaults:
  - /prior/uniform@_here_
