# Build the policy for prior/weibull_odds.yaml, whatever the true prior.
defaults:
  - /prior/weibull_odds@_here_
