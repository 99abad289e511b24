"""The process that runs models for the tunebench programs. Not a public interface: see docs/architecture.md.

It reports facts and decides nothing. `server` and what it imports must load without torch.
"""

import os

# Merely importing ONNX Runtime, as the probe does, would start its uploader and store a device identifier.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
