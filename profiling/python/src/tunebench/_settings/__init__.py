"""What the settings are, and how they are read. Nothing here imports torch, since the build reads the schema too."""
