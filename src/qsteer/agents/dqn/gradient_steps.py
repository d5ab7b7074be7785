"""Double Q-learning's gradient steps, compiled: loss, backpropagation, clipping and Adam.

On a small network torch spends nine tenths of a step on calling its kernels. The tests hold these
steps to those of RLlib's own learner.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from qsteer.agents.dqn.replay import Transitions
from qsteer.arrays import FloatArray, IntArray

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
_BETA_1, _BETA_2 = 0.9, 0.999
# The moments of a dead unit decay into subnormal numbers, on which a CPU is many times slower.
_TINY = np.float32(1e-30)
_ZERO = np.float32(0)


class Rule(NamedTuple):
    sizes: IntArray
    dueling: bool
    double: bool
    huber: bool
    batch_size: int
    learning_rate: float
    adam_epsilon: float
    clip: float
    target_every: int  # in gradient steps
    tau: float


@_compiled
def _layer(flat: FloatArray, sizes: IntArray, index: int) -> tuple[FloatArray, FloatArray]:
    first = 0
    for earlier in range(index):
        first += sizes[earlier + 1] * (sizes[earlier] + 1)
    inputs, outputs = sizes[index], sizes[index + 1]
    middle = first + outputs * inputs
    return flat[first:middle].reshape(outputs, inputs), flat[middle : middle + outputs]


@_compiled
def _forward(weights: FloatArray, rule: Rule, observations: FloatArray) -> list[FloatArray]:
    """Every layer's output, after the observations. The last one's first columns are Q."""
    outputs, depth = [observations], len(rule.sizes) - 1
    for index in range(depth):
        matrix, bias = _layer(weights, rule.sizes, index)
        output = np.dot(outputs[-1], matrix.T)
        floor = _ZERO if index < depth - 1 else np.float32(-np.inf)
        for i in range(len(output)):
            for j in range(len(bias)):
                value = output[i, j] + bias[j]
                output[i, j] = floor if value < floor else value
        outputs.append(output)
    if rule.dueling:
        for row in outputs[-1]:
            row[:-1] += row[-1] - row[:-1].mean()
    return outputs


@_compiled
def _targets(weights: FloatArray, target: FloatArray, rule: Rule, batch: Transitions) -> FloatArray:
    """The rewards, plus the target network's value of the best action allowed afterwards."""
    later = _forward(target, rule, batch.next_observation)[-1]
    chooser = _forward(weights, rule, batch.next_observation)[-1] if rule.double else later
    targets = batch.reward.copy()
    for i in range(len(targets)):
        best = -1
        for action in range(batch.next_mask.shape[1]):
            if batch.next_mask[i, action] and (best < 0 or chooser[i, action] > chooser[i, best]):
                best = action
        if best >= 0:
            targets[i] += batch.discount[i] * later[i, best]
    return targets


@_compiled
def _backward(
    weights: FloatArray,
    rule: Rule,
    outputs: list[FloatArray],
    slope: FloatArray,
    gradient: FloatArray,
) -> None:
    """Fills `gradient`, given the loss's `slope` along the last layer's output."""
    for index in range(len(rule.sizes) - 2, -1, -1):
        of_matrix, of_bias = _layer(gradient, rule.sizes, index)
        inputs = outputs[index]
        np.dot(slope.T, inputs, of_matrix)
        of_bias[:] = 0
        for i in range(len(slope)):
            for j in range(len(of_bias)):
                of_bias[j] += slope[i, j]
        if index:
            slope = np.dot(slope, _layer(weights, rule.sizes, index)[0])
            for i in range(len(slope)):
                for j in range(slope.shape[1]):
                    slope[i, j] = slope[i, j] if inputs[i, j] > 0 else _ZERO


@_compiled
def _adam(
    weights: FloatArray, moments: FloatArray, gradient: FloatArray, rule: Rule, step: int
) -> None:
    norm = np.sqrt(np.dot(gradient, gradient))
    shrink = np.float32(min(1.0, rule.clip / (norm + 1e-6)))
    rate = np.float32(rule.learning_rate / (1 - _BETA_1**step))
    unbias, epsilon = np.float32((1 - _BETA_2**step) ** -0.5), np.float32(rule.adam_epsilon)
    means, squares = moments[0], moments[1]
    for i in range(len(weights)):
        g = gradient[i] * shrink
        mean = means[i] + np.float32(1 - _BETA_1) * (g - means[i])
        square = squares[i] + np.float32(1 - _BETA_2) * (g * g - squares[i])
        means[i] = _ZERO if abs(mean) < _TINY else mean
        squares[i] = _ZERO if square < _TINY else square
        weights[i] -= rate * mean / (np.sqrt(square) * unbias + epsilon)


@_compiled
def gradient_steps(
    weights: FloatArray,
    target: FloatArray,
    moments: FloatArray,
    steps_so_far: int,
    rule: Rule,
    replayed: Transitions,
) -> tuple[float, float]:
    """One step on each run of `batch_size` transitions, in place. Returns the mean loss and Q."""
    gradient, size = np.empty_like(weights), rule.batch_size
    actions, total_loss, total_q = replayed.next_mask.shape[1], 0.0, 0.0
    for index in range(len(replayed.action) // size):
        rows, step = slice(index * size, (index + 1) * size), steps_so_far + index + 1
        batch = Transitions(
            replayed.observation[rows],
            replayed.action[rows],
            replayed.reward[rows],
            replayed.discount[rows],
            replayed.next_observation[rows],
            replayed.next_mask[rows],
        )
        targets = _targets(weights, target, rule, batch)
        outputs = _forward(weights, rule, batch.observation)
        slope = np.zeros_like(outputs[-1])
        for i, action in enumerate(batch.action):
            error = outputs[-1][i, action] - targets[i]
            pull = min(max(error, -1.0), 1.0) if rule.huber else 2 * error
            total_loss += pull * (error - pull / 2) if rule.huber else error * error
            total_q += outputs[-1][i, action]
            if rule.dueling:
                slope[i, :actions], slope[i, actions] = -pull / size / actions, pull / size
            slope[i, action] += pull / size
        _backward(weights, rule, outputs, slope, gradient)
        _adam(weights, moments, gradient, rule, step)
        if step % rule.target_every == 0:
            target += np.float32(rule.tau) * (weights - target)
    return total_loss / len(replayed.action), total_q / len(replayed.action)
