"""The style detector: statistics of frozen networks over the whole finger."""
