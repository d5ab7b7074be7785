"""Checks what a user gives to a search."""

from collections.abc import Collection, Mapping, Sequence
from inspect import signature
from numbers import Integral
from typing import Any

from qsteer.errors import InputError, unknown

Config = Mapping[str, Any]


def refusal(name: str, value: Any, wanted: str) -> InputError:
    return InputError(f"{name} cannot be {' '.join(repr(value).split()):.60}. Give {wanted}.")


def check_names(kind: type, others: Collection[str]) -> None:
    """Refuses the keywords that no constructor of `kind` took."""
    for name in others:
        known = [
            option
            for each in kind.__mro__[:-1]
            for option, parameter in signature(each.__init__).parameters.items()  # type: ignore[misc]
            if parameter.default is not parameter.empty
        ]
        raise unknown(f"{kind.__name__} option", name, dict.fromkeys(known))


def check_count(name: str, value: Any, least: int, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= value <= (most or value)):
        raise refusal(
            name, value, f"a whole number from {least} {f'to {most:,}' if most else 'up'}"
        )


def check_goal(metric: Any, mode: Any) -> None:
    """Either may be None, and then comes from the `TuneConfig`."""
    if metric is not None and not (isinstance(metric, str) and metric):
        raise refusal("metric", metric, "the name of one reported value")
    if mode is not None and not (isinstance(mode, str) and mode in ("min", "max")):
        raise refusal("mode", mode, "'min' or 'max'")


def check_budget(max_epochs: Any, budget_epochs: Any) -> None:
    if max_epochs is not None:
        check_count("max_epochs", max_epochs, 1, 10**9)
    if budget_epochs is None:
        return
    check_count("budget_epochs", budget_epochs, 1)
    if max_epochs is None:
        raise InputError("budget_epochs needs max_epochs, the epochs of one full training.")
    if budget_epochs < max_epochs:
        raise InputError(
            f"budget_epochs={budget_epochs} cannot fully train one configuration. "
            f"Give at least max_epochs={max_epochs}."
        )


def listed_configs(name: str, configs: Any) -> list[Config]:
    """One dict is a list of one, and None a list of none."""
    listed = [configs] if isinstance(configs, Mapping) else [] if configs is None else configs
    if not isinstance(listed, Sequence) or not all(isinstance(each, Mapping) for each in listed):
        raise refusal(name, configs, "a list of dicts")
    return list(listed)
