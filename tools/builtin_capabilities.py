"""Prints core/hardware/builtin_capabilities.json from the installed torch: the names that it takes, not the machine."""

import json

from tunebench_runner.probe import probe

facts = probe()
facts["torch_version"] = facts["torch_version"].partition("+")[0]
facts["options"] = dict(sorted(facts["options"].items()))
print(
    json.dumps({key: facts[key] for key in ("torch_version", "backends", "all_backends", "modes", "options")}, indent=1)
)
