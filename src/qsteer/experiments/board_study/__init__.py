"""What dqmp and dqmp-imaging share: training, fitting by each method, and their figures."""
