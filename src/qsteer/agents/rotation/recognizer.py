"""A classifier and a trained policy that a robot's camera loop can call."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from PIL import Image

from qsteer.agents.rotation.calibration import log_beliefs
from qsteer.agents.rotation.combining import Rule, naive_bayes
from qsteer.agents.rotation.history import History, Policy
from qsteer.agents.rotation.policies import LEARNT, Models, classifier_path, objects_path
from qsteer.arrays import FloatArray
from qsteer.envs.turning import TURNS
from qsteer.errors import InputError, unknown
from qsteer.formats.belief_pickles import as_log_beliefs
from qsteer.formats.image_pixels import as_rgb, shrunk
from qsteer.formats.locations import Location, location
from qsteer.formats.network_file import present, read_header

RULES = ("weighted", "naive-bayes")
# From what `look` returned to a log belief over the objects.
Classify = Callable[[Any], FloatArray]


@dataclass(frozen=True, eq=False)
class Seen:
    label: str
    belief: FloatArray  # over `Recognizer.labels`; it sums to 1
    turns: list[float]  # degrees, one for each move after the first look

    @property
    def confidence(self) -> float:
        return float(self.belief.max())


class Recognizer:
    """Turns an object in front of a camera until it can name it.

    It always names one of `labels`, and knows nothing of joint limits: `look` must keep to them.
    """

    def __init__(
        self, labels: Sequence[str], classify: Classify, policy: Policy, rule: Rule = naive_bayes
    ) -> None:
        self.labels, self.classify, self.policy, self.rule = tuple(labels), classify, policy, rule
        # Compiles or loads the kernels now, and not while a robot waits.
        policy(_history([log_beliefs(np.zeros(len(labels)))], []))

    @classmethod
    def load(
        cls,
        run: str | os.PathLike[str],
        policy: str = "planner",
        *,
        seed: int | None = None,
        arm: str | None = None,
        rule: str | None = None,
        classifier: Callable[[Any], Any] | None = None,
    ) -> Self:
        """A policy from the folder of `qsteer run rotation`; only its models/ folder is read.

        `seed` and `arm` pick among the run's own, by default the first. `rule` combines the views:
        by default "weighted" for the planner, and the paper's "naive-bayes" for dqn. A run on
        belief pickles needs the `classifier` that made them, from a view to probabilities.
        """
        folder = location(run)
        if policy not in LEARNT:
            raise unknown("policy", str(policy), LEARNT)
        if rule is not None and rule not in RULES:
            raise unknown("rule", str(rule), RULES)
        try:
            header = read_header(present(objects_path(folder), "qsteer run rotation"))
            seed = _one_of(header["seeds"], seed, "seed")
            if isinstance(arm, str) and arm not in header["tested"]:
                arm = arm.lower()  # as a manifest's arms are read
            arm = _one_of(header["tested"], arm, "arm")
            models = Models(folder, seed, header["arms"].index(arm))
            for kind in ("rule", *(["dqn"] if policy == "dqn" else ["memory", "outlook"])):
                present(models.path(kind), f"a finished run with {policy} among its methods")
            weighted = rule == "weighted" if rule else policy == "planner"
            return cls(
                header["names"],
                _classify(classifier, classifier_path(folder, seed), header),
                models.policy(policy),
                models.rule() if weighted else naive_bayes,
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"The models in {folder} are no rotation run's ({error}).") from None

    def recognize(
        self, look: Callable[[float], Any], moves: int = 3, *, confidence: float | None = None
    ) -> Seen:
        """Calls `look(0)`, and then `look(turn)` for each of the `moves`.

        `look` turns the object by so many degrees from where it is, and returns what the camera
        sees: RGB bytes (height, width, 3) of any size. With a `confidence`, it stops as soon as
        one object's belief is that high.
        """
        if isinstance(moves, bool) or not isinstance(moves, Integral) or moves < 0:
            raise InputError(f"moves cannot be {moves!r:.40}. Give a whole number from 0.")
        if confidence is not None and not (isinstance(confidence, Real) and 0 < confidence <= 1):
            raise InputError(f"confidence cannot be {confidence!r:.40}. Give one such as 0.95.")
        if not callable(look):
            raise InputError("look must be a function of a turn in degrees that returns an image.")
        views, actions = [self.classify(look(0.0))], list[int]()
        while True:
            history = _history(views, actions)
            belief = np.exp(log_beliefs(self.rule(history)[0, -1]), dtype=float)
            if len(actions) == moves or (confidence and belief.max() >= confidence):
                label = self.labels[belief.argmax()]
                return Seen(label, belief / belief.sum(), TURNS[actions].tolist())
            actions.append(int(self.policy(history)[0]))
            views.append(self.classify(look(float(TURNS[actions[-1]]))))


def _history(views: list[FloatArray], actions: list[int]) -> History:
    return History(np.array([views]), np.array([actions], int), np.zeros(1, int))


def _one_of(known: list[Any], wanted: Any, kind: str) -> Any:
    if wanted is not None and wanted not in known:
        raise InputError(f"The run has no {kind} {wanted!r:.40}. Choose from: {known}.")
    return known[0] if wanted is None else wanted


def _classify(own: Callable[[Any], Any] | None, path: Location, header: dict[str, Any]) -> Classify:
    count = len(header["names"])
    if header["has_classifier"] == (own is not None):
        raise InputError(
            "A run on belief pickles has no classifier, and needs yours as classifier=. "
            "A run on images has its own, and its policies fit no other."
        )
    if own:
        return lambda view: as_log_beliefs(_probabilities(own(view), count))
    from qsteer.agents.rotation.classifier import Classifier

    network = Classifier(present(path, "a finished run"))
    temperature, shape = read_header(path)["temperature"], (network.side, network.side)

    def classify(view: Any) -> FloatArray:
        return log_beliefs(network.logits(shrunk(_picture(view), shape)[None])[0], temperature)

    classify(np.zeros(shape, np.uint8))  # The first call sets up the convolutions.
    return classify


def _shown(given: Any) -> str:
    return " ".join(f"{given!r:.60}".split())


def _array(given: Any, dtype: type | None = None) -> np.ndarray:
    """NaN for what is no array, such as the pair that OpenCV's `read` returns."""
    try:
        return np.asarray(given, dtype)
    except (TypeError, ValueError, RuntimeError):
        return np.array(np.nan)


def _probabilities(answer: Any, count: int) -> FloatArray:
    values = _array(answer, float).ravel()
    if not (len(values) == count and values.min() >= 0 and 0 < values.sum() < np.inf):
        raise InputError(f"The classifier must return {count} probabilities, not {_shown(answer)}.")
    return values


def _picture(view: Any) -> Image.Image:
    if isinstance(view, Image.Image) and all(view.size):
        return as_rgb(view)
    pixels = _array(view)
    is_image = pixels.ndim >= 2 and pixels.shape[2:] in ((), (1,), (2,), (3,), (4,))
    if not (is_image and pixels.size and pixels.dtype == np.uint8):
        found = f"{pixels.dtype} of shape {pixels.shape}" if pixels.ndim else _shown(view)
        raise InputError(f"look returned {found}. Return RGB as uint8 of shape (height, width, 3).")
    return as_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
