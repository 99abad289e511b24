"""Makes image inputs for a transformers model, with one placeholder token for each image feature."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

import torch

from tunebench._tree import named_tensors

_IMAGE_SIDE = 224
_MERGED_GRID_SIDE = 8  # of a model that takes any resolution: 224 pixels, in Qwen2-VL


class Images(NamedTuple):
    inputs: dict[str, torch.Tensor]
    tokens: int  # for each image; 0 if the text has no placeholders


def _vision(config: Any) -> Any:
    return getattr(config, "vision_config", None) or config


def image_shape(config: Any) -> tuple[int, ...]:
    side = getattr(_vision(config), "image_size", None) or _IMAGE_SIDE
    return getattr(_vision(config), "num_channels", 3), *((side, side) if isinstance(side, int) else side)


def image_token(config: Any) -> int | None:
    token: int | None = getattr(config, "image_token_id", None)
    return token


def make_images(module: Any, count: int, generator: torch.Generator) -> Images | None:
    """Makes `count` random images for `module`, which is on the meta device. None if its image format is unknown."""
    config, accepted = module.config, inspect.signature(module.forward).parameters
    vision = _vision(config)
    if "image_grid_thw" in accepted and hasattr(vision, "spatial_merge_size"):  # a list of flattened patches
        side = _MERGED_GRID_SIDE * vision.spatial_merge_size
        width = getattr(vision, "in_channels", 3) * getattr(vision, "temporal_patch_size", 1) * vision.patch_size**2
        patches = torch.randn((count * side * side, width), generator=generator)
        grid = torch.tensor([[1, side, side]] * count)
        return Images({"pixel_values": patches, "image_grid_thw": grid}, _MERGED_GRID_SIDE**2)
    if "pixel_values" not in accepted:
        return None
    pixels = torch.randn((count, *image_shape(config)), generator=generator)
    if "pixel_attention_mask" in accepted and hasattr(config, "scale_factor"):  # a list of images in each row
        tokens = (vision.image_size // vision.patch_size) ** 2 // config.scale_factor**2
        return Images({"pixel_values": pixels[:, None]}, tokens)
    if image_token(config) is None:
        return Images({"pixel_values": pixels}, 0)
    counted = _count_features(module, pixels[:1])
    return Images({"pixel_values": pixels}, counted) if counted else None


def _count_features(module: Any, image: torch.Tensor) -> int | None:
    try:
        with torch.no_grad(), torch.device("meta"):
            features = module.get_image_features(pixel_values=image.to("meta", module.dtype))
    except Exception:  # it wants more than pixels, or needs their values
        return None
    tensors = named_tensors(getattr(features, "pooler_output", features)).values()
    return sum(tensor.shape[:-1].numel() for tensor in tensors)


def place_image(module: Any, input_ids: torch.Tensor, tokens: int) -> dict[str, torch.Tensor]:
    """Writes the placeholders into `input_ids`, and gives the inputs that mark them."""
    config, accepted = module.config, inspect.signature(module.forward).parameters
    if not tokens:
        return {}
    # Replace special tokens that were drawn by chance: a stray image or video token would upset the count.
    marks = [value for key, value in config.to_dict().items() if key.endswith(("_token_id", "_token_index"))]
    special = {mark for mark in marks if isinstance(mark, int)}
    input_ids[torch.isin(input_ids, torch.tensor(sorted(special)))] = min(set(range(len(special) + 1)) - special)
    if (start := getattr(config, "vision_start_token_id", None)) is not None:
        input_ids[:, 0] = start
    input_ids[:, 1 : 1 + tokens] = config.image_token_id
    is_image = (input_ids == config.image_token_id).long()
    if config.model_type == "paligemma":  # 0 is the prompt, in which attention goes both ways
        return {"token_type_ids": (is_image.flip(1).cumsum(1).flip(1) == 0).long()}
    return {name: is_image for name in ("mm_token_type_ids", "token_type_ids") if name in accepted}
