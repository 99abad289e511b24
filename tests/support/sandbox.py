import subprocess

import pytest

needs_sandbox = pytest.mark.skipif(
    subprocess.run(["unshare", "-rm", "true"], check=False, capture_output=True).returncode != 0,
    reason="needs user namespaces, to hold a command's writes back",
)
