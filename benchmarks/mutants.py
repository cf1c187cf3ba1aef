"""Whether the tests notice a small fault in the code that decides a verdict: `python -m benchmarks.mutants [MODULE]`.

A mutant turns one comparison, condition, operator or small number within a function. It survives if its tests pass.
"""

import ast
import copy
import importlib
import inspect
import os
import signal
import sys

import pytest

TESTS = {
    "release.gate": ["release/test_gate.py"],
    "verify.history": ["verify/test_history.py"],
    "verify.policy": ["verify/test_policy_rules.py", "verify/test_policy.py"],
    "image.tar": ["image/test_tar.py"],
    "image.rootfs": ["image/test_rootfs.py"],
}
_PAIRS = [(ast.Eq, ast.NotEq), (ast.In, ast.NotIn), (ast.Is, ast.IsNot), (ast.Lt, ast.LtE), (ast.Gt, ast.GtE)]
_TURNED = {a: b for pair in (*_PAIRS, (ast.And, ast.Or), (ast.Add, ast.Sub)) for a, b in (pair, pair[::-1])}
_SECONDS = 60


def _turned(node):
    """That node with a fault, or None."""
    if isinstance(node, ast.Compare) and type(node.ops[0]) in _TURNED:
        return ast.Compare(node.left, [_TURNED[type(node.ops[0])](), *node.ops[1:]], node.comparators)
    if isinstance(node, ast.BoolOp):
        return ast.BoolOp(_TURNED[type(node.op)](), node.values)
    if isinstance(node, ast.BinOp) and type(node.op) in _TURNED:
        return ast.BinOp(node.left, _TURNED[type(node.op)](), node.right)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return node.operand
    if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value in (0, 1):
        return ast.Constant(type(node.value)(not node.value))
    return None


def _functions(module):
    """Each with its syntax tree."""
    for node in ast.parse(inspect.getsource(module)).body:
        owner = getattr(module, node.name) if isinstance(node, ast.ClassDef) else module
        for each in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(each, ast.FunctionDef) and not each.decorator_list:
                function = getattr(owner, each.name)
                if not function.__closure__:
                    yield function, each


def _mutants(module):
    for function, tree in _functions(module):
        for number, node in enumerate(ast.walk(ast.Module(tree.body, []))):
            if turned := _turned(node):
                mutant = copy.deepcopy(tree)
                target = list(ast.walk(ast.Module(mutant.body, [])))[number]
                target.__class__, target.__dict__ = type(turned), vars(ast.copy_location(turned, node))
                code = compile(ast.fix_missing_locations(ast.Module([mutant], [])), module.__file__, "exec")
                [body] = (each for each in code.co_consts if getattr(each, "co_name", "") == tree.name)
                yield function, body, f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(turned)}"


def _passes(files, function=None, code=None):
    if not (child := os.fork()):
        signal.alarm(_SECONDS)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        if function:
            function.__code__ = code
        os._exit(pytest.main(["-x", "--tb=no", "-p", "no:cacheprovider", *(f"tests/{each}" for each in files)]))
    return os.waitpid(child, 0)[1] == 0


def main(names):
    for each in ("hypothesis.strategies", "imgkit.api", "imgkit.verify.run", "imgkit.image.resolve"):
        importlib.import_module(each)  # once, and not in each child
    for name in names:
        if not _passes(TESTS[name]):
            sys.exit(f"The tests of {name} fail without a mutant.")
        mutants = list(_mutants(importlib.import_module(f"imgkit.{name}")))
        survivors = [said for function, code, said in mutants if _passes(TESTS[name], function, code)]
        print(f"{name}: {len(survivors)} of {len(mutants)} mutants survive", *survivors, sep="\n  ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or TESTS)
