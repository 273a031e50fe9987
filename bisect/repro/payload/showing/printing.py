"""Rewrites a script's calls of `print`, so that the recorder gets the values from which their text is made."""

import ast
import re
from typing import Any, List, Optional

_PRINTING = ("print", "pprint", "display")
# Any other decorator may compile its function.
_PLAIN_DECORATORS = re.compile(
    r"staticmethod|classmethod|property|contextmanager|wraps|no_grad|inference_mode|autocast|command|option|argument"
)
_PLAIN_FIELD = re.compile(r"%[sr%]|\{\w*(?:![sr])?\}")
# A function may be pickled to a process that has no recorder.
_HOOK = "__import__('builtins').__dict__.get('_repro_{}', lambda value: value)(None)"


def through(hook: str, value: Any) -> Any:
    """The expression that hands the value to this hook, which gives it back."""
    call: Any = ast.parse(_HOOK.format(hook), mode="eval").body
    for node in ast.walk(call):
        ast.copy_location(node, value)
    call.args = [value]
    return call


def text_of(node: ast.AST) -> Optional[str]:
    """Of a string literal."""
    value = vars(node).get({"Str": "s", "Constant": "value"}.get(type(node).__name__, ""))
    return value if isinstance(value, str) else None


class Printing(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef) and not all(map(_is_plain, node.decorator_list)):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Call) and _name_of(node.func) in _PRINTING:
            node.args = [_seen(argument) for argument in node.args]
            return through("printed", node)
        return node


def _name_of(node: Any) -> str:
    return str(getattr(node, "id", getattr(node, "attr", "")))


def _is_plain(decorator: Any) -> bool:
    return bool(_PLAIN_DECORATORS.fullmatch(_name_of(getattr(decorator, "func", decorator))))


def _seen(argument: Any) -> Any:
    if isinstance(argument, ast.Starred):
        spread = ast.copy_location(ast.List(elts=[argument], ctx=ast.Load()), argument)
        return ast.copy_location(ast.Starred(value=through("see", spread), ctx=ast.Load()), argument)
    if not _makes_text(argument):
        return through("see", argument)
    if isinstance(argument, ast.JoinedStr):
        argument.values = [_field(part) if isinstance(part, ast.FormattedValue) else part for part in argument.values]
    elif isinstance(argument, ast.BinOp):
        argument.left, argument.right = _seen(argument.left), _seen(argument.right)
    elif isinstance(argument, ast.Call):
        argument.args = [_seen(each) for each in argument.args]
        for keyword in argument.keywords:
            keyword.value = _seen(keyword.value)
    return argument


def _field(field: Any) -> Any:
    """A field with a format shows less than its value holds, so its text is what counts."""
    if not field.format_spec:
        field.value = _seen(field.value)
        return field
    text = ast.copy_location(ast.JoinedStr(values=[field]), field)
    return ast.copy_location(ast.FormattedValue(through("see_formatted", text), -1, None), field)


def _makes_text(node: Any) -> bool:
    """Whether it does no more than put the whole text of its parts together."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _makes_text(node.left) or _makes_text(node.right)
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Mod) and _has_plain_fields(node.left, ["%"])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_listed = all(keyword.arg for keyword in node.keywords)
        return node.func.attr == "format" and is_listed and _has_plain_fields(node.func.value, ["{", "}"])
    if isinstance(node, ast.Call):
        return _name_of(node.func) in ("repr", "str") and len(node.args) == 1 and not node.keywords
    return isinstance(node, ast.JoinedStr) or text_of(node) is not None


def _has_plain_fields(template: ast.AST, signs: List[str]) -> bool:
    text = text_of(template)
    return text is not None and not any(sign in _PLAIN_FIELD.sub("", text) for sign in signs)
