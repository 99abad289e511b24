"""The protocol between the host and the runner."""
