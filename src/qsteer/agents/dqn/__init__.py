"""A DQN for small environments, as an RLlib algorithm. It knows no environment: see docs/dqn.md.

`settings` and `network` load neither Ray nor torch.
"""
