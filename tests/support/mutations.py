"""Small changes to right code, which a checker must notice."""

import ast
import copy
import re

OTHER_OPERATOR = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult, ast.Pow: ast.Mult,
    ast.FloorDiv: ast.Mult, ast.MatMult: ast.Mult, ast.BitAnd: ast.BitOr,
}  # fmt: skip
OTHER_COMPARISON = {
    ast.LtE: ast.Lt,
    ast.Lt: ast.LtE,
    ast.GtE: ast.Gt,
    ast.Gt: ast.GtE,
    ast.Is: ast.IsNot,
}


def mutants(code):
    """The code with one operator, comparison, sign, number or word changed."""
    tree = ast.parse(code)
    for index in range(len(list(ast.walk(tree)))):
        mutant = copy.deepcopy(tree)
        node = list(ast.walk(mutant))[index]
        if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in OTHER_OPERATOR:
            node.op = OTHER_OPERATOR[type(node.op)]()
        elif isinstance(node, ast.Compare) and type(node.ops[0]) in OTHER_COMPARISON:
            node.ops[0] = OTHER_COMPARISON[type(node.ops[0])]()
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.Invert):
            node.op = ast.UAdd()
        elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
            node.value += 1
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[a-z_.]+", str(node.value)):
            node.value += "x"
        else:
            continue
        yield ast.unparse(mutant)
