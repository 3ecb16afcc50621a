# Build the policy for prior/discrete.yaml, whatever the true prior.
defaults:
  - /prior/discrete@_here_
