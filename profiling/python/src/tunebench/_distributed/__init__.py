"""Data and tensor parallelism over the ranks of a job."""
