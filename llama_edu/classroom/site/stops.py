"""Where each explorer is recorded. The stops include whatever its chapter asks the reader to try.

A grid is every combination of its stops, with the other controls left as they start. A control's
first value is always a stop. An explorer that is not listed gets EVERY value of every control.
"""

from collections.abc import Sequence
from typing import Any

Grid = dict[str, Sequence[Any] | None]
EVERY = None
_SIZES = ["SmolLM2-135M", "Llama-2-7B", "Llama-2-70B"]
_PLACES = [0, 2, 5, 10, 15, 20]

GRIDS: dict[str, list[Grid]] = {
    "next_token": [
        {
            "text": [
                "My favourite food is",
                "My favourite food is ",
                "The Eiffel Tower is in the city of",
                "Pi is about 3.14159",
                "Mein Name ist Annelise, und ich wohne in",
                "I saw a 🦙",
            ]
        }
    ],
    "forming_prediction": [
        {"text": ["The opposite of hot is", "Monday, Tuesday, Wednesday,"], "depth": EVERY}
    ],
    "shift_and_scale": [{"scale": [0.1, 0.5, 1.0, 1.5, 3.0], "shift": range(-5, 6)}],
    "turning_pair": [{"m": _PLACES, "n": _PLACES, "both": [2, 4, 6, 8, 10, 100]}],
    "clocks": [
        {
            "position": [*range(25), 32, 48, 63, 100, 200, 300, 400, 500],
            "base": [100, 100_000, 1_000_000],
        }
    ],
    "score_map": [{"content": EVERY, "base": [100, 1_000_000], "query": range(0, 64, 10)}],
    "attention_heads": [
        {
            "text": ["The cat sat down because it was tired, and then it slept."],
            "layer": [0, 5, 11, 29],
            "head": EVERY,
            "query": [3, 6],
        }
    ],
    "gate_surface": [{"variant": EVERY, "up": [n / 2 for n in range(-5, 6)]}],
    "width_rule": [
        {"dim": [2048, 5120, 8192, 16384], "multiplier": [0.5, 1.2, 1.3, 1.5], "multiple_of": EVERY}
    ],
    "neurons": [
        {
            "text": ["The river bank was far from the bank that lent us money."],
            "layer": [1, 2, 3, 5, 10, 15, 20, 25, 29],
        }
    ],
    "additions": [{"text": ["One day the dog bit the man and ran away."], "token": range(10)}],
    "layers_off": [
        {
            "text": ["The Eiffel Tower is in the city of Paris"],
            "layers": [(0, 0), (2, 2), (11, 11), (12, 13), (12, 16), (12, 19), (12, 22), (28, 29)],
            "what": ["attention", "ffn"],
            "write": EVERY,
        }
    ],
    "ModelDesigner": [
        {"preset": EVERY},
        {
            "dim": [2048, 8192],
            "n_layers": [16, 64],
            "ffn_dim": [22016],
            "vocab_size": [128256],
            "n_heads": [64],
            "n_kv_heads": [8, 64],
            "tie_embeddings": EVERY,
        },
    ],
    "does_it_fit": [
        {
            "preset": ["Llama-2-7B", "Llama-2-70B"],
            "dtype": ["int8"],
            "batch": [2, 3, 9, 10, 32],
            "context": [2048, 131072],
            "memory": [8, 80],
        }
    ],
    "cache_steps": [{"cached": EVERY, "new": [1, 2, 5, 10], "window": [4, 2]}],
    "sampling": [
        {
            "text": ["Monday, Tuesday, Wednesday,"],
            "temperature": [0.0, 0.3, 1.0, 1.5, 2.0],
            "top_p": [0.5, 0.9],
            "top_k": [50, 5, 1],
        }
    ],
    "find_the_bug": [{"bug": EVERY, "first": [0, 5, 20, 29]}],
    "trials": [{"first": ["post_norm"], "second": EVERY, "step": [100, 200, 300, 400, 500]}],
    "rank_slices": [{"preset": _SIZES, "ranks": EVERY, "rank": [0, 2, 3, 7]}],
    "merge_steps": [{"text": ["美洲驼 in the garden"], "done": [*range(20), *range(20, 301, 20)]}],
    "vocabulary_sizes": [{"text": ["Das Lama trägt Salz über die Berge."], "size": EVERY}],
    "loss_mask": [{"text": ["Say <|im_end|> | No."], "system": EVERY}],
    "adapter_strength": [{"strength": EVERY, "write": EVERY}],
    "expert_choices": [
        {"text": ["She saw the dog, and the dog saw her."], "layer": EVERY, "model": EVERY}
    ],
    "expert_designer": [
        {"count": [1, 32, 64], "chosen": [1, 8], "width": [1792, 3584], "shared": EVERY}
    ],
    "latent_rank": [{"rank": EVERY, "layer": [0, 15, 29]}],
    "cache_growth": [{"context": EVERY, "every": EVERY}],
    "speed_up": [
        {"right": [0.3, 0.6, 0.9, 0.95], "length": [1, 2, 8, 16], "cost": [0.0, 0.1, 0.8]}
    ],
}
