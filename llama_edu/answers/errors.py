"""An exception in a learner's code, put into words that say what to do."""

import re
import textwrap

from llama_edu.answers.running import Refusal
from llama_edu.answers.shortcuts import Shortcut

_ADVICE = {
    r"before Module\.__init__": "Begin `__init__` with `super().__init__()`.",
    r'missing the required "forward"': "The method must be named `forward`.",
    r"name 'args' is not defined": "Only `__init__` is given `args`. Keep what `forward` needs, as "
    "in `self.theta = args.rope_theta`.",
    r"name '(?!args')\w+' is not defined": "Define or import it. (my_llama.py can't see a "
    "notebook's helpers: copy them in.)",
    r"Namespace' object has no attribute": "Your code reads a field that your `args` lacks. Give "
    "it one; or, if it is about biases, write `bias=False`.",
    r"size mismatch for": "The model was built with other sizes than the file's. Check your "
    "`args`, and use the config's `head_dim` when it has one.",
    r"view size is not compatible": "After a transpose, use `reshape` in the place of `view`.",
    r"mat1 and mat2 shapes|size mismatch, got|first two dimensions of batch2": "In `a @ b`, a's "
    "last size must be b's next to last. Is a transpose missing? `.mT` swaps the last two axes.",
    r"must match the size of tensor": "Shapes are lined up from the right, and each pair of sizes "
    "must be equal or include a 1. Look for a missing `keepdim=True` or `None`, or for axes in "
    "another order than you think.",
    r"return_types": "`max`, `sort` and `topk` return values and indices. Take `.values`.",
    r"Boolean value of Tensor": "A tensor can't stand in `if`, `or` or `and`. Test `is None`.",
    r"'(SiLU|ReLU|Softmax)'": "`nn.SiLU` and its kin are classes. Use `nn.functional.silu(x)`.",
    r"modified by an inplace|in-place operation": "The backward pass needs a tensor that was "
    "overwritten. Use `x = x + ...` in the place of `+=`, and no methods that end in `_`.",
}


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal | Shortcut):
        return str(error)
    notes = getattr(error, "__notes__", [])
    said = textwrap.shorten(f"{type(error).__name__}: {error}".removesuffix(": "), 300)
    advice = [text for sign, text in _ADVICE.items() if re.search(sign, said)]
    return " ".join([f"It raised {said.rstrip('.')}.", *(notes or advice)])


def trouble_of(error: BaseException) -> str:
    """Its key in problem.TROUBLES, if it has one."""
    if isinstance(error, Refusal):
        return error.trouble
    return "shortcut" if isinstance(error, Shortcut) else "raised"
