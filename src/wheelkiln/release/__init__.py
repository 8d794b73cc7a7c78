"""The release gate and the static index."""
