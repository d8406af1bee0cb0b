"""What came after the dense Llama, as parts that stand in its one block (chapters 15 and 16).

`Experts` goes in ModelArgs' `ffn`; `Latent` or `LocalAndGlobal` in its `attention`; and `Yarn` in
its `rope_scaling`. Each of the first three builds its part, and says what that holds.
"""

from llama_edu.successors.designs import Experts, Latent, LocalAndGlobal
from llama_edu.successors.yarn import Yarn

__all__ = ["Experts", "Latent", "LocalAndGlobal", "Yarn"]
