"""The Gymnasium environments. Importing this package registers them."""

import gymnasium

gymnasium.register("qsteer/ParameterBoard-v0", "qsteer.envs.parameter_board:ParameterBoard")
