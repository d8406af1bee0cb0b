"""Loading from folders, in both layouts, whole and damaged."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from support.helpers import assert_close, random_tokens, read_json, small_model, write_json
from support.meta_layout import save_as_meta

import llama_edu as le
from llama_edu.checkpoints import hf_weights, load

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed")
UP = "model.layers.1.mlp.up_proj.weight"


def edit_weights(folder, change):
    tensors = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("shards", "embedding_axis"), [(1, 0), (2, 0), (2, 1)])
def test_both_layouts_give_the_same_logits(tmp_path, shards, embedding_axis, tied):
    model = small_model(vocab_size=102, tie_embeddings=tied)
    le.save_model(model, tmp_path / "hf")
    save_as_meta(model, tmp_path, shards, embedding_axis, model.embedding.weight if tied else None)
    meta, hf = le.load_model(tmp_path), le.load_model(tmp_path / "hf")
    assert_close(meta(random_tokens()), hf(random_tokens()), 1e-6)
    assert le.count_parameters(le.read_config(tmp_path)) == le.count_parameters(model.args)


def test_a_meta_folder_without_a_head_is_tied_only_if_it_can_be_llama_3_2(tmp_path):
    model = small_model(tie_embeddings=True)
    save_as_meta(model, tmp_path, use_scaled_rope=True)
    assert le.load_model(tmp_path).args.tie_embeddings
    save_as_meta(model, tmp_path)
    with pytest.raises(le.LlamaEduError, match=r"missing the tensor output\.weight"):
        le.load_model(tmp_path)


@pytest.mark.parametrize("lost", ["consolidated.00.pth", "consolidated.01.pth"])
def test_a_missing_meta_shard(tmp_path, lost):
    save_as_meta(small_model(vocab_size=102), tmp_path, shards=2)
    (tmp_path / lost).unlink()
    with pytest.raises(le.LlamaEduError, match=r"missing the shard|no shard is missing"):
        le.load_model(tmp_path)


def test_no_code_from_a_checkpoint_runs(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    save_as_meta(small_model(), tmp_path)
    torch.save({"norm.weight": MakesAFile()}, tmp_path / "consolidated.00.pth")
    with pytest.raises(le.LlamaEduError, match="could run code"):
        le.load_model(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("stored", [["embed"], ["embed", "head"], ["head"]])
def test_tied_weights_count_once_and_stay_tied(tmp_path, stored):
    model = small_model(tie_embeddings=True)
    le.save_model(model, tmp_path)
    names = {"embed": "model.embed_tokens.weight", "head": "lm_head.weight"}

    def store(tensors):
        table = tensors.pop(names["embed"])
        tensors.update({names[which]: table.clone() for which in stored})

    edit_weights(tmp_path, store)
    loaded = le.load_model(tmp_path)
    assert_close(loaded(random_tokens()), model(random_tokens()))
    loaded.to(torch.bfloat16).embedding.weight.data[5] = 0
    assert (loaded(random_tokens())[..., 5] == 0).all()
    assert (
        sum(p.numel() for p in loaded.to("meta").parameters())
        == le.count_parameters(model.args).total
    )


def test_a_head_that_differs_wins_over_the_claim_of_tying(saved):
    expected = le.load_model(saved)(random_tokens())
    write_json(
        saved / "config.json", read_json(saved / "config.json") | {"tie_word_embeddings": True}
    )
    with pytest.warns(UserWarning, match="loaded untied"):
        assert torch.equal(le.load_model(saved)(random_tokens()), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop("lm_head.weight"), "missing the tensor lm_head.weight"),
        (lambda t: t.pop(UP), f"missing the tensor {UP}"),
        (lambda t: t.update(stray=torch.ones(1)), "extra tensor, stray"),
        (lambda t: t.update({UP: torch.ones(40, 56)}), rf"{UP} has shape \[40, 56\].*\[56, 40\]"),
        (lambda t: t.update({UP: t[UP].to(torch.int8)}), f"{UP} is quantized"),
    ],
)
def test_a_wrong_tensor_is_named(saved, change, message):
    edit_weights(saved, change)
    with pytest.raises(le.LlamaEduError, match=message):
        le.load_model(saved)


def test_old_rope_tensors_are_ignored_and_pieces_join_up(saved, monkeypatch):
    expected = le.load_model(saved)(random_tokens())
    edit_weights(
        saved, lambda t: t.update({"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(4)})
    )
    monkeypatch.setattr(hf_weights, "_PIECE_VALUES", 130)
    assert torch.equal(le.load_model(saved)(random_tokens()), expected)


@pytest.mark.parametrize("name", ["model.safetensors", "consolidated.00.pth", "tokenizer.json"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: b"<html>Too many requests</html>", "HTML"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
    ],
)
def test_a_failed_download(saved, name, damage, cause):
    if name.endswith(".pth"):
        (saved / "config.json").unlink()
        save_as_meta(small_model(), saved)
    (saved / name).write_bytes(damage((saved / name).read_bytes()))
    with pytest.raises(le.LlamaEduError, match=f"{name}.*({cause}|not UTF-8)"):
        le.load_tokenizer(saved) if name == "tokenizer.json" else le.load_model(saved)


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ("gone.safetensors", "missing the shard gone.safetensors"),
        ("../outside.safetensors", "outside the model's folder"),
        ("..\\outside.safetensors", "outside the model's folder"),
        ("/outside.safetensors", "outside the model's folder"),
        (7, "no weight_map"),
    ],
)
def test_a_bad_index(saved, shard, message):
    (saved / "model.safetensors").rename(saved.parent / "outside.safetensors")
    write_json(saved / "model.safetensors.index.json", {"weight_map": {UP: shard}})
    with pytest.raises(le.LlamaEduError, match=message):
        le.load_model(saved)


@pytest.mark.parametrize(
    ("in_config", "in_generation", "expected"),
    [(0, None, (0,)), ([1, 2], None, (1, 2)), (1, [3, 0], (3, 0)), (None, None, ())],
)
def test_stop_ids(saved, in_config, in_generation, expected):
    write_json(
        saved / "config.json", read_json(saved / "config.json") | {"eos_token_id": in_config}
    )
    write_json(saved / "generation_config.json", {"eos_token_id": in_generation})
    assert le.load_model(saved).stop_ids == expected


def test_loading_draws_no_random_numbers_and_gives_a_trainable_model(saved):
    state = torch.get_rng_state()
    model = le.load_model(saved, dtype=torch.bfloat16)
    assert torch.equal(torch.get_rng_state(), state)
    assert all(p.requires_grad and p.dtype == torch.bfloat16 for p in model.parameters())


def test_too_large_is_refused_with_the_sizes(saved, monkeypatch):
    (saved / "model.safetensors").unlink()
    monkeypatch.setattr(load, "memory_capacity", lambda device: 150 * 1024)
    with pytest.raises(le.LlamaEduError, match=r"take 220\.\d+ KiB.*has 150 KiB.*bfloat16 \(110"):
        le.load_model(saved)


def test_an_unsupported_tokenizer_names_the_file_needed(saved):
    (saved / "tokenizer.json").rename(saved / "tokenizer.model")
    with pytest.raises(le.LlamaEduError, match=r"has no tokenizer\.json"):
        le.load_tokenizer(saved)
