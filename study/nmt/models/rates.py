"""The weights that Adam moves at a fraction of its rate.

Adam moves every entry by about its rate, whatever the gradient's size. Where all the entries add
up to one logit, the full rate saturates it in a few steps, and then no gradient is left.
"""

from torch import Tensor, nn

from study.nmt.models.attention import LocalPredictive
from study.nmt.models.scores import General

_SCALE = 0.2
_SCALED_LAYERS = {General: ("w",), LocalPredictive: ("w_p", "v_p")}


def learning_rate_scales(model: nn.Module) -> dict[Tensor, float]:
    """For every parameter, in the model's order."""
    scales: dict[Tensor, float] = dict.fromkeys(model.parameters(), 1.0)
    for module in model.modules():
        for name in _SCALED_LAYERS.get(type(module), ()):
            scales[module.get_parameter(f"{name}.weight")] = _SCALE
    return scales
