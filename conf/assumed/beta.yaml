# Build the policy for prior/beta.yaml, whatever the true prior.
defaults:
  - /prior/beta@_here_
