"""The Gymnasium environments. Importing this package registers them."""

import gymnasium

gymnasium.register(
    "qsteer/ParameterBoard-v0",
    "qsteer.envs.parameter_board:ParameterBoard",
    vector_entry_point="qsteer.envs.parameter_board:ParameterBoards",
)
gymnasium.register(
    "qsteer/ProbeGrid-v0",
    "qsteer.envs.probe_grid:ProbeGrid",
    vector_entry_point="qsteer.envs.probe_grid:ProbeGrids",
)
gymnasium.register(
    "qsteer/ObjectRotation-v0",
    "qsteer.envs.object_rotation:ObjectRotation",
    vector_entry_point="qsteer.envs.object_rotation:ObjectRotations",
)
