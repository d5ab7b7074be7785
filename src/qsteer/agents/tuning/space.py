"""Tune's `param_space` as a unit cube, in which a configuration is a point."""

import copy
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value

from qsteer.agents.tuning.dimensions import Bell, Choice, Dimension, Range
from qsteer.arrays import FloatArray, IntArray
from qsteer.errors import InputError

Path = tuple[Any, ...]
# Before a searcher sees the space, Tune swaps functions and objects for tuples that start so.
_FUNCTION, _OBJECT = "__fn_ph", "__ref_ph"
_SUPPORTED = "uniform, loguniform, randint, lograndint, randn, their quantised forms, or choice"


class Space:
    """The hyperparameters that vary, by their names, which are "outer/inner" where nested.

    A `blind` search learns nothing from results, so it can also take `tune.grid_search`, and can
    leave `tune.sample_from` to Tune.
    """

    def __init__(self, param_space: Mapping[str, Any], blind: bool = False) -> None:
        self._template = param_space
        self._paths: dict[str, Path] = {}
        self.dimensions: dict[str, Dimension] = {}
        self.domains: dict[str, sample.Domain] = {}
        self.constants: dict[str, Any] = {}
        # By name, so that the order in which the space was written changes no result.
        for path, leaf in sorted(_leaves(param_space), key=lambda entry: _name(entry[0])):
            name = _name(path)
            if _is_grid(leaf) or _is_function(leaf):
                if not blind:
                    raise _unsupported(name, "grid_search" if _is_grid(leaf) else "sample_from")
                leaf = _as_choice(name, leaf) if _is_grid(leaf) else None
            if isinstance(leaf, sample.Domain):
                self._paths[name], self.domains[name] = path, leaf
                self.dimensions[name] = _dimension(name, leaf)
            else:
                self.constants[name] = leaf
        if not self.dimensions:
            raise InputError(f"The param_space has nothing to search. Add a tune.{_SUPPORTED}.")

    def __len__(self) -> int:
        return len(self.dimensions)

    @property
    def count(self) -> float:
        """How many configurations there are."""
        return math.prod(float(each.count) for each in self.dimensions.values())

    def values(self, point: FloatArray) -> dict[str, Any]:
        pairs = zip(self.dimensions.items(), point.tolist(), strict=True)
        return {name: each.value(at) for (name, each), at in pairs if not math.isnan(at)}

    def point(self, values: Mapping[str, Any]) -> FloatArray:
        """NaN where a value is missing or is outside the space."""
        return np.array(
            [
                each.position(values[name]) if name in values else math.nan
                for name, each in self.dimensions.items()
            ]
        )

    def flat(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """A nested or flat configuration's values by name. A choice's value stays in one piece."""
        return {_name(path): leaf for path, leaf in _leaves(config, (), self.dimensions)}

    def nested(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """What Tune merges into the `param_space`. It replaces lists whole, constants and all."""
        config: dict[str, Any] = {}
        for name, value in values.items():
            path, target, source = self._paths[name], config, self._template
            for key in path[:-1]:
                source = source[key]
                if not isinstance(source, dict):
                    target.setdefault(key, copy.deepcopy(source))
                    break
                target = target.setdefault(key, {})
            assign_value(config, path, value)
        return config

    def given(self, config: Mapping[str, Any], source: str) -> dict[str, Any]:
        """The values of a configuration that the user wrote, which may leave some out."""
        values = self.flat(config)
        for name, value in values.items():
            if name in self.constants and _may_be(self.constants[name], value):
                continue
            if name not in self.dimensions:
                raise InputError(
                    f"{source} sets {name}, which the param_space does not vary. "
                    f"It varies: {', '.join(self.dimensions)}."
                )
            if math.isnan(self.dimensions[name].position(value)):
                if self.is_opaque(name):
                    raise InputError(
                        f"{source} sets {name}, a choice between objects, which Tune hides from "
                        "searchers. Leave it out, or choose between names."
                    )
                raise InputError(
                    f"{source} has {name}={value!r:.40}, and the param_space allows "
                    f"{self.dimensions[name]}. Change one of them."
                )
            if getattr(self.dimensions[name], "whole", False):
                if value != round(value):
                    raise InputError(f"{source} has {name}={value}. Give a whole number.")
                values[name] = round(value)
        return {name: values[name] for name in self.dimensions if name in values}

    def is_opaque(self, name: str) -> bool:
        """Whether it is a choice between objects, which Tune hides from a searcher."""
        each = self.dimensions[name]
        return isinstance(each, Choice) and _OBJECT in repr(each.values)

    def snapped(self, points: FloatArray) -> FloatArray:
        """The nearest configurations to `points`, of shape (n, dimensions)."""
        columns = zip(self.dimensions.values(), points.T, strict=True)
        return np.column_stack([each.snapped(column) for each, column in columns])

    @property
    def owners(self) -> IntArray:
        """The index of each feature's hyperparameter."""
        widths = [
            each.count if isinstance(each, Choice) and not each.ordered else 1
            for each in self.dimensions.values()
        ]
        return np.repeat(np.arange(len(self)), widths)

    def features(self, points: FloatArray) -> FloatArray:
        """Coordinates in which distance means unlikeness: two different categories lie 1 apart."""
        columns = []
        for each, column in zip(self.dimensions.values(), points.T, strict=True):
            if isinstance(each, Choice) and not each.ordered:
                columns.append((each.index(column)[:, None] == np.arange(each.count)) * 0.5**0.5)
            else:
                columns.append(np.where(np.isnan(column), 0.5, column)[:, None])
        return np.hstack(columns)


def _name(path: Path) -> str:
    return "/".join(map(str, path))


def _is_grid(leaf: Any) -> bool:
    return isinstance(leaf, Mapping) and set(leaf) == {"grid_search"}


def _is_function(leaf: Any) -> bool:
    return isinstance(leaf, sample.Function) or _stands_for(leaf, _FUNCTION)


def _stands_for(leaf: Any, *tokens: str) -> bool:
    return isinstance(leaf, tuple) and len(leaf) == 2 and str(leaf[0]) in tokens


def _may_be(constant: Any, value: Any) -> bool:
    """A constant that is an object, such as an array, is hidden and cannot be compared."""
    return _stands_for(constant, _OBJECT) or np.array_equal(constant, value)


def _leaves(tree: Any, path: Path = (), whole: Any = ()) -> Iterator[tuple[Path, Any]]:
    if _name(path) in whole or _is_grid(tree) or _stands_for(tree, _FUNCTION, _OBJECT):
        yield path, tree
    elif isinstance(tree, Mapping | list | tuple):
        for key, inner in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _leaves(inner, (*path, key), whole)
    else:
        yield path, tree


def _unsupported(name: str, kind: str) -> InputError:
    return InputError(
        f"In the param_space, {name} uses {kind}, which this search does not support. "
        f"Use tune.{_SUPPORTED}, and work out dependent values in the trainable."
    )


def _as_choice(name: str, grid: Mapping[str, Any]) -> sample.Domain:
    values = list(grid["grid_search"])
    # A grid is itself a dict, and Tune would merge the chosen one into it.
    if any(isinstance(value, dict) for value in values):
        raise _unsupported(name, "grid_search between dicts")
    return sample.choice(values)


def _dimension(name: str, domain: sample.Domain) -> Dimension:
    if isinstance(domain, sample.Categorical):
        for _, leaf in _leaves(domain.categories):
            if isinstance(leaf, sample.Domain) or _is_grid(leaf) or _is_function(leaf):
                raise _unsupported(name, "a choice between search spaces")
        if not domain.categories:
            raise InputError(f"In the param_space, {name} is a choice between no values.")
        return Choice(domain.categories)
    sampler: Any = domain.get_sampler()
    step = 0.0
    if isinstance(sampler, sample.Quantized):
        step = sampler.q
        sampler = sampler.sampler
    if isinstance(sampler, sample.Normal):
        return Bell(sampler.mean, sampler.sd, step)
    known = isinstance(sampler, sample.Uniform | sample.LogUniform)
    if not known or not isinstance(domain, sample.Float | sample.Integer):
        raise _unsupported(name, type(sampler if not known else domain).__name__)
    low, high, whole = domain.lower, domain.upper, isinstance(domain, sample.Integer)
    if whole:
        # Tune leaves out an integer range's upper end, unless its step is more than 1.
        step = step or 1
        low, high = math.ceil(low / step) * step, (high - (step == 1)) // step * step
    if not (math.isfinite(high - low) and low <= high):
        raise InputError(
            f"In the param_space, {name} runs from {domain.lower} to {domain.upper}, "
            "which leaves no value or has no end. Give two finite bounds, the lower first."
        )
    return Range(low, high, isinstance(sampler, sample.LogUniform), step, whole)
