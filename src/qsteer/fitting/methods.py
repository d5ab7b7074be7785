"""The choices of fit() by name, apart from their code so that listing them is quick."""

METHODS = {
    "lsq": "bounded least squares, global unless it is given a start",
    "posterior": "the posterior mean, with credible intervals, under a prior between the bounds",
    "ql": "the paper's Q-learning walk on the mean absolute error, from lsq's answer",
    "dqmp": "the same walk, also guided by a reward network that is trained for the model",
    "dqmp-posterior": "the same walk, guided by the posterior in place of a network",
}
LOSSES = {
    "squares": "the sum of squared residuals",
    "huber": "squares near the curve and absolute values far from it, for some outliers",
    "cauchy": "all but ignores points far from the curve, for gross outliers",
}
NOISES = {
    "gaussian": "added to the signal",
    "rician": "that of a magnitude image, which lifts a weak signal",
}
PRIORS = {
    "uniform": "all values between the bounds are equally likely",
    "log-uniform": "all orders of magnitude between the bounds are equally likely",
    "learned": "the distribution of the parameters over the batch itself (empirical Bayes)",
}
