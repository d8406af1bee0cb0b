"""Meta's layout, written with nothing of the package's own."""

import re

import torch

from support.helpers import write_json

META_NAMES = {
    "embedding": "tok_embeddings",
    "head": "output",
    "ffn.gate": "feed_forward.w1",
    "ffn.down": "feed_forward.w2",
    "ffn.up": "feed_forward.w3",
}


def save_as_meta(model, folder, shards=1, embedding_axis=0, head=None, **params):
    whole = {}
    for name, tensor in model.state_dict().items():
        name = re.sub(r"(\w)_proj", r"w\1", name)
        for ours, theirs in META_NAMES.items():
            name = name.replace(ours, theirs)
        whole[name] = tensor
    whole |= {} if head is None else {"output.weight": head.detach()}
    for rank in range(shards):
        shard = {"rope.freqs": torch.zeros(4)}
        for name, tensor in whole.items():
            axis = embedding_axis if "tok_" in name else int(".wo." in name or ".w2." in name)
            shard[name] = tensor.chunk(shards, axis)[rank].clone() if tensor.ndim == 2 else tensor
        torch.save(shard, folder / f"consolidated.{rank:02}.pth")
    sizes = {"dim": 40, "n_layers": 3, "n_heads": 6, "n_kv_heads": 2, "head_dim": 8}
    rest = {"hidden_dim": 56, "norm_eps": 1e-6, "vocab_size": -1}
    write_json(folder / "params.json", sizes | rest | params)
