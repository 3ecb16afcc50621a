# Stay while the arm's Gittins index is at least a fresh arm's.
_target_: pipeline.policies.Gittins
discount: 0.99
