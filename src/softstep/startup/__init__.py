"""From a folder and flags to a `Run`: the lock, the saved settings, the seeds."""
