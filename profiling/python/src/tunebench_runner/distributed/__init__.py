"""The worker's calls for a candidate that runs on several ranks."""
