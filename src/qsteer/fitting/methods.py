"""The fitting methods by name, apart from their code so that listing them is quick."""

METHODS = {
    "lsq": "bounded least squares, global unless it is given a start",
    "ql": "the paper's Q-learning walk on the mean absolute error, from lsq's answer",
    "dqmp": "the same walk, also guided by a reward network that is trained for the model",
}
