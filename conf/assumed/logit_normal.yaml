# Build the policy for prior/logit_normal.yaml, whatever the true prior.
defaults:
  - /prior/logit_normal@_here_
