"""The tp axis: a model's `tp_plan`, in transformers' vocabulary, applied with torch's own styles.

A plan maps patterns of module names, in which * stands for one part of a name, to styles.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from torch import nn

from tunebench._errors import UnsupportedSettingError

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor.parallel import ParallelStyle


@dataclass(frozen=True)
class _Split:
    layer: type[nn.Module]
    weight_axis: int
    whole_outside: bool  # input and output are both replicated; otherwise one of them is sharded


_SPLITS = {
    "colwise": _Split(nn.Linear, 0, False),
    "rowwise": _Split(nn.Linear, 1, False),
    "colwise_gather_output": _Split(nn.Linear, 0, True),
    "rowwise_split_input": _Split(nn.Linear, 1, True),
    "embedding_rowwise": _Split(nn.Embedding, 0, True),
    "embedding_colwise": _Split(nn.Embedding, 1, True),
}
_OTHER_SPELLINGS = {
    "colwise_rep": "colwise_gather_output",
    "rowwise_rep": "rowwise_split_input",
    "unit_colwise": "colwise",  # the same wherever the heads divide
    "unit_rowwise": "rowwise",
}
# The style of a replicated module that sees only its rank's heads, such as a per-head norm.
_SUMS_GRADIENTS = "replicated_with_grad_allreduce"
_HEAD_COUNTS = ("num_attention_heads", "num_key_value_heads")


class TensorPlan:
    """A model's tensor-parallel plan. The constructor only validates it, and apply() changes the model."""

    def __init__(self, model: nn.Module, size: int) -> None:
        self._model = model
        self._styles = _styles_by_module(model)
        _check_heads(model, size)
        for name, style in self._styles.items():
            _check_style(name, model.get_submodule(name), style, size)
        self._ties = self._settle_ties()

    def apply(self, devices: DeviceMesh) -> None:
        from torch.distributed.tensor.parallel import parallelize_module

        for name, style in self._styles.items():
            module = self._model.get_submodule(name)
            parallelize_module(module, devices, _torch_style(style) if isinstance(style, str) else style)
        for first, *others in self._ties:  # splitting gave each its own copy
            for name in others:
                self._model.get_submodule(name).weight = self._model.get_submodule(first).weight

    def splits(self) -> dict[str, tuple[int, bool]]:
        """For each parameter that apply() splits: the dimension, and whether its module is whole on both sides."""
        found = {}
        for name, style in self._styles.items():
            module = self._model.get_submodule(name)
            if (split := _split_of(style, module)) is None:
                continue
            found[f"{name}.weight"] = (split.weight_axis, split.whole_outside)
            if split.weight_axis == 0 and getattr(module, "bias", None) is not None:
                found[f"{name}.bias"] = (0, split.whole_outside)
        return found

    def _settle_ties(self) -> list[list[str]]:
        """Returns the groups of modules that share a sharded weight. One with conflicting styles stays replicated."""
        owners: dict[nn.Parameter, list[str]] = {}
        for name, module in self._model.named_modules():
            for weight in module.parameters(recurse=False):
                owners.setdefault(weight, []).append(name)
        ties = []
        for names in owners.values():
            styles = [self._styles.get(name) for name in names]
            if len(names) == 1 or not any(styles):
                continue
            splits = [_SPLITS.get(style) if isinstance(style, str) else None for style in styles]
            if all(splits) and len({split.weight_axis for split in splits if split}) == 1:
                ties.append(names)
            elif all(
                style is None or (split and split.whole_outside) for style, split in zip(styles, splits, strict=True)
            ):
                self._styles = {name: style for name, style in self._styles.items() if name not in names}
            else:
                raise UnsupportedSettingError(f"{' and '.join(names)} share a weight that tp_plan splits in two ways.")
        return ties


def _split_of(style: object, module: nn.Module) -> _Split | None:
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel

    if not isinstance(style, ColwiseParallel | RowwiseParallel) or not isinstance(module, nn.Linear | nn.Embedding):
        return _SPLITS.get(style) if isinstance(style, str) else None
    whole = all(layout.is_replicate() for layout in (*style.input_layouts, *style.output_layouts))
    return _Split(type(module), int(isinstance(style, ColwiseParallel) != isinstance(module, nn.Linear)), whole)


def _styles_by_module(model: nn.Module) -> dict[str, Any]:
    plan = getattr(model, "tp_plan", None) or getattr(model, "_tp_plan", None)
    if not isinstance(plan, Mapping) or not plan:  # transformers gives a model without one an empty mapping
        raise UnsupportedSettingError(
            "The tp axis needs a plan, and this model has none. Give the module an attribute tp_plan, such as "
            '{"blocks.*.up": "colwise", "blocks.*.down": "rowwise"}.'
        )
    styles: dict[str, Any] = {}
    for pattern, style in plan.items():
        matches = re.compile(re.escape(pattern).replace(r"\*", r"[^.]*")).fullmatch
        if any(matches(name) for name, _ in model.named_parameters()):
            raise UnsupportedSettingError(f"The tp axis cannot apply this model's plan: {pattern} is no module.")
        canonical = _OTHER_SPELLINGS.get(style, style) if isinstance(style, str) else style
        found = [name for name, _ in model.named_modules() if matches(name)]
        # A transformers plan serves every variant of its architecture, and so names modules that one of them lacks.
        if not found and not hasattr(model, "base_model_prefix"):
            raise UnsupportedSettingError(f"tp_plan names {pattern}, but the model has no such module.")
        styles |= dict.fromkeys(found, canonical)
    return {name: style for name, style in styles.items() if style != "replicate"}


def _check_heads(model: nn.Module, size: int) -> None:
    config: Any = getattr(model, "config", None)
    config = config.get_text_config() if hasattr(config, "get_text_config") else config
    for key in _HEAD_COUNTS:
        heads = getattr(config, key, None)
        if isinstance(heads, int) and heads % size:
            raise UnsupportedSettingError(f"tp is {size}, which does not divide the model's {key} of {heads}.")


def _check_style(name: str, module: nn.Module, style: object, size: int) -> None:
    from torch.distributed.tensor.parallel import ParallelStyle

    if isinstance(style, ParallelStyle) or style == _SUMS_GRADIENTS:
        return
    split = _SPLITS.get(str(style))
    if split is None or not isinstance(module, split.layer):
        raise UnsupportedSettingError(
            f"The tp axis cannot apply this model's plan: it has no style {style} for {name}, "
            f"a {type(module).__name__}."
        )
    width = module.get_parameter("weight").shape[split.weight_axis]
    if width % size and not split.whole_outside:
        raise UnsupportedSettingError(f"tp is {size}, which does not divide the {width} features of {name}.")


def _torch_style(style: str) -> ParallelStyle:
    from torch.distributed.tensor import Replicate
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, SequenceParallel

    if style == _SUMS_GRADIENTS:  # a norm treats sharded heads just as it treats sharded positions
        return SequenceParallel(sequence_dim=0, use_local_output=True)
    split = _SPLITS[style]
    whole = Replicate() if split.whole_outside else None
    # A Linear keeps its weight transposed.
    by_columns = split.weight_axis == (0 if split.layer is nn.Linear else 1)
    return ColwiseParallel(output_layouts=whole) if by_columns else RowwiseParallel(input_layouts=whole)
