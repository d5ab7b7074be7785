"""The posterior of each curve's parameters, by adaptive importance sampling.

Results and the reasons for the design are in docs/posterior.md.
"""
