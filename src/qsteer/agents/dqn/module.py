"""RLlib's own DQN module with action masks, and its weights as a `QNetwork`."""

from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.dqn.default_dqn_rl_module import QF_PREDS
from ray.rllib.algorithms.dqn.torch.default_dqn_torch_rl_module import DefaultDQNTorchRLModule
from ray.rllib.connectors.connector_v2 import ConnectorV2

from qsteer.agents.dqn.network import QNetwork
from qsteer.errors import InputError

# Where Gymnasium's own environments put the actions that are allowed next, in `info`.
MASK = "action_mask"


class MaskedQModule(DefaultDQNTorchRLModule):
    def compute_q_values(self, batch: dict[str, Any]) -> dict[str, Any]:
        output: dict[str, Any] = super().compute_q_values(batch)
        if MASK in batch:
            # RLlib's exploration skips an action only if its value is exactly −∞.
            output[QF_PREDS] = output[QF_PREDS].masked_fill(batch[MASK] == 0, -torch.inf)
        return output


class MaskFromInfo(ConnectorV2):
    """Hands the module its mask when RLlib samples whole episodes, as `evaluate()` does."""

    def __call__(self, *, batch: Any, episodes: Any, **_: Any) -> Any:
        for episode in self.single_agent_episode_iterator(episodes):
            if MASK in (info := episode.get_infos(-1)):
                self.add_batch_item(batch, MASK, info[MASK], episode)
        return batch


def q_network(module: Any, target: bool = False, shared: bool = False) -> QNetwork:
    """The main or the `target` network of a DQN module, stock or ours.

    If `shared`, the module from now on keeps its parameters in the network's weights.
    """
    prefix = "_target_" if target else ""
    encoder, *heads = (
        [part for part in getattr(module, prefix + name).modules() if not list(part.children())]
        for name in ("encoder", "af", "vf")[: 2 + module.uses_dueling]
    )
    kinds = [type(part) for part in encoder]
    if kinds != [torch.nn.Linear, torch.nn.ReLU] * (len(kinds) // 2) or len(heads[0]) > 1:
        raise InputError(
            "The fast DQN takes a flat observation through dense ReLU layers. Set only "
            "fcnet_hiddens and fcnet_activation='relu' in the model config, or use the stock DQN."
        )
    layers = [*([linear] for linear in encoder[::2]), [head[0] for head in heads]]
    parameters = [
        getattr(linear, name) for layer in layers for name in ("weight", "bias") for linear in layer
    ]
    weights = torch.nn.utils.parameters_to_vector(parameters).detach().cpu()
    if shared:
        torch.nn.utils.vector_to_parameters(weights, parameters)
    outputs = (sum(linear.out_features for linear in layer) for layer in layers)
    sizes = (layers[0][0].in_features, *outputs)
    return QNetwork(sizes, np.asarray(weights.numpy()), bool(module.uses_dueling))
