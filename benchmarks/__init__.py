"""Each feature, timed beside its baseline in the same run."""
