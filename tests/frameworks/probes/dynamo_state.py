"""Accelerate's plugin for compiling, under the names that a study has for its fields."""


def describe_compiling(plugin):
    if plugin.backend.value == "NO":
        return {"compile.enabled": False}
    return {
        "compile.enabled": True,
        "compile.backend": plugin.backend.value.lower(),
        "compile.mode": plugin.mode,
        "compile.fullgraph": plugin.fullgraph,
        "compile.dynamic": plugin.dynamic,
        "compile.scope": "layer" if plugin.use_regional_compilation else "model",
    }
