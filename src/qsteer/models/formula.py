"""Parses a formula's text into a checked tree. Nothing in it is ever executed."""

import ast
import re
from dataclasses import dataclass

from qsteer.errors import InputError, unknown

MAX_LENGTH = 4000
MAX_DEPTH = 100

_ONE_ARGUMENT = (
    "abs acos asin atan cos cosh erf erfc exp gamma log log10 log2 sign sin sinh sqrt tan tanh"
)
ARGUMENT_COUNTS = dict.fromkeys(_ONE_ARGUMENT.split(), (1,)) | {
    "convolve_exp": (2,),
    "max": (2,),
    "min": (2,),
    "mittag_leffler": (2, 3),
    "superpose": (2,),
    "where": (3,),
}
# Their value at one point depends on the points before it.
CONVOLUTIONS = {"convolve_exp", "superpose"}
SYNONYMS = {
    "arccos": "acos",
    "arcsin": "asin",
    "arctan": "atan",
    "ln": "log",
    "maximum": "max",
    "minimum": "min",
}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UAdd, ast.USub)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_NAME = re.compile(r"(?<![\w.])(?:(?:np|numpy|math)\.)?([^\W\d]\w*)")
_TYPOGRAPHY = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "π": "pi"})


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Call:
    """A function, or an operator under its `ast` name, applied to arguments."""

    function: str
    arguments: tuple["Node", ...]


Node = Number | Name | Call


def parse(text: str) -> Node:
    """The tree of a formula. Any word may be a name, `lambda` too; `pi` is the constant."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text)} characters; the limit is {MAX_LENGTH}.")
    words: list[str] = []

    def disguise(match: re.Match[str]) -> str:
        words.append(match[1])
        return f"w{len(words) - 1}"

    def refuse(cause: str) -> InputError:
        return InputError(
            f"The formula {text!r} does not parse: {cause}. Write it like 'a + b*exp(-x/tau)'."
        )

    def convert(node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise refuse(f"it is nested more than {MAX_DEPTH} deep")
        children: list[ast.expr]
        match node:
            case ast.Constant(value=int(value) | float(value)) if abs(value) < 1e308:
                return Number(float(value))
            case ast.Name(id=word):
                return Name(words[int(word[1:])])
            case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
                function, children = type(operator).__name__, [left, right]
            case ast.UnaryOp(sign, operand) if isinstance(sign, _OPERATORS):
                function, children = type(sign).__name__, [operand]
            case ast.Compare(left, [relation], [right]) if isinstance(relation, _COMPARISONS):
                function, children = type(relation).__name__, [left, right]
            case ast.Call(ast.Name(id=word), children, []):
                function = _function(words[int(word[1:])], len(children))
            case _:
                raise refuse("only numbers, names, functions, + - * / ** and < <= > >= are allowed")
        return Call(function, tuple(convert(child, depth + 1) for child in children))

    if "#" in text:
        raise refuse("it contains '#'")
    source = _NAME.sub(disguise, " ".join(text.translate(_TYPOGRAPHY).split()))
    try:
        return convert(ast.parse(source, mode="eval").body, 0)
    except SyntaxError as error:
        raise refuse(re.split(r"[.?] ", error.msg)[0]) from None
    except (RecursionError, MemoryError):
        raise refuse(f"it is nested more than {MAX_DEPTH} deep") from None


def _function(word: str, count: int) -> str:
    function = SYNONYMS.get(word, word)
    if function not in ARGUMENT_COUNTS:
        raise unknown("function", word, ARGUMENT_COUNTS)
    if count not in ARGUMENT_COUNTS[function]:
        allowed = " or ".join(map(str, ARGUMENT_COUNTS[function]))
        raise InputError(f"The function {word} takes {allowed} argument(s), not {count}.")
    return function


def names(node: Node) -> list[str]:
    """The variables of a formula, in order of first appearance."""
    if isinstance(node, Call):
        return list(dict.fromkeys(name for child in node.arguments for name in names(child)))
    return [node.text] if isinstance(node, Name) and node.text != "pi" else []


def functions(node: Node) -> set[str]:
    """The functions and operators that a formula uses."""
    return (
        {node.function}.union(*map(functions, node.arguments)) if isinstance(node, Call) else set()
    )
