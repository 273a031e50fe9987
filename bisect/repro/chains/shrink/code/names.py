"""Finds which variable each name of a module stands for."""

import ast
import builtins
from collections.abc import Collection, Iterable
from itertools import count
from typing import Literal, NamedTuple

_GIVEN = {*dir(builtins), "__file__", "__path__", "__class__", "__builtins__"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
Role = Literal["binds", "loads", "updates"]


class Variable(NamedTuple):
    scope: ast.AST
    name: str


class Mention(NamedTuple):
    node: ast.AST
    role: Role
    statement: ast.stmt
    scope: ast.AST
    """Where it is mentioned, which may be inside the variable's own scope."""


class Names:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self._found: list[tuple[str, Mention]] = []
        self._outer: dict[ast.AST, ast.AST] = {}
        self._declared: dict[Variable, type] = {}
        for statement in tree.body:
            self._visit(statement, statement, tree)
        self._local = {Variable(each.scope, name) for name, each in self._found if each.role == "binds"}
        self.mentions: dict[Variable, list[Mention]] = {}
        self.variables: dict[ast.AST, Variable] = {}
        """By the node that mentions it."""
        for name, mention in self._found:
            variable = self.variables[mention.node] = self._resolved(name, mention.scope)
            self.mentions.setdefault(variable, []).append(mention)

    def having(self, variable: Variable, *roles: Role) -> list[Mention]:
        return [mention for mention in self.mentions.get(variable, ()) if mention.role in roles]

    def is_used(self, variable: Variable) -> bool:
        return bool(self.having(variable, "loads", "updates"))

    def is_imported(self, variable: Variable) -> bool:
        """Built-in names count too."""
        return all(isinstance(mention.node, ast.alias) for mention in self.having(variable, "binds"))

    @property
    def unbound(self) -> set[str]:
        return {variable.name for variable in self.mentions if not self.having(variable, "binds")} - _GIVEN

    @property
    def spelt(self) -> set[str]:
        return {variable.name for variable in self.mentions}

    def _resolved(self, name: str, scope: ast.AST) -> Variable:
        own = scope
        while scope is not self.tree:
            variable = Variable(scope, name)
            if self._declared.get(variable) is ast.Global:
                break
            is_visible = scope is own or not isinstance(scope, ast.ClassDef)
            if is_visible and variable in self._local and variable not in self._declared:
                return variable
            scope = self._outer[scope]
        return Variable(self.tree, name)

    def _visit(self, node: ast.AST, statement: ast.stmt, scope: ast.AST) -> None:
        statement = node if isinstance(node, ast.stmt) else statement
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self._found.append((node.target.id, Mention(node.target, "updates", statement, scope)))
            return self._visit(node.value, statement, scope)
        for name, role in _named_by(node):
            self._found.append((name, Mention(node, role, statement, scope)))
            if isinstance(node, ast.Global | ast.Nonlocal):
                self._declared[Variable(scope, name)] = type(node)
        outside, inside = _split(node)
        for child in outside:
            self._visit(child, statement, scope)
        for child in inside:
            self._outer[node] = scope
            self._visit(child, statement, node)
        return None


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def free_name(wanted: str, taken: Collection[str]) -> str:
    return next(name for nth in count(1) if (name := wanted if nth == 1 else f"{wanted}_{nth}") not in taken)


def rename(node: ast.AST, old: str, new: str) -> ast.AST:
    """Changes a copy of a node that mentions a variable."""
    if isinstance(node, ast.Global | ast.Nonlocal):
        node.names = [new if name == old else name for name in node.names]
    elif isinstance(node, ast.alias):
        node.asname = None if new == node.name else new
    else:
        setattr(node, "id" if isinstance(node, ast.Name) else "arg" if isinstance(node, ast.arg) else "name", new)
    return node


def _named_by(node: ast.AST) -> list[tuple[str, Role]]:
    match node:
        case ast.Name(name, context):
            roles: dict[type, Role] = {ast.Store: "binds", ast.Del: "updates"}
            return [(name, roles.get(type(context), "loads"))]
        case ast.alias(name) if name != "*":
            return [(bound_by(node), "binds")]
        case ast.Global(names) | ast.Nonlocal(names):
            return [(name, "updates") for name in names]
        case ast.arg(name):
            return [(name, "binds")]
        case ast.alias():
            return []
    return [(name, "binds")] if isinstance(name := getattr(node, "name", ""), str) and name else []


def _split(node: ast.AST) -> tuple[Iterable[ast.AST], Iterable[ast.AST]]:
    """The children that are evaluated where the node stands, and those in the scope that it opens."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        given = list(ast.iter_child_nodes(node.args))
        inside = [each for each in given if isinstance(each, ast.arg)]
        own: list[ast.AST] = [*inside, *(node.body if isinstance(node.body, list) else [node.body])]
        return [each for each in (*given, *children) if each not in own and each is not node.args], own
    if isinstance(node, ast.ClassDef):
        return [each for each in children if not isinstance(each, ast.stmt)], node.body
    if isinstance(node, _COMPREHENSIONS):
        first = node.generators[0]
        return [first.iter], [first.target, *first.ifs, *(each for each in children if each is not first)]
    return children, ()
