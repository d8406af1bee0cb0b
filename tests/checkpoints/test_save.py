"""Whatever goes wrong in a save, the earlier model is still there."""

import os
import shutil

import pytest
import torch
from support.helpers import byte_tokenizer, random_tokens, small_model, write_json
from torch import nn

import llama_edu as le
from llama_edu import lab
from llama_edu.checkpoints import save


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def earlier(tmp_path):
    folder = tmp_path / "model"
    le.save_model(small_model(), folder)
    (folder / "notes.txt").write_text("mine", encoding="utf-8")
    return folder


def test_a_new_save_replaces_the_model_and_keeps_other_files(earlier):
    write_json(earlier / "model.safetensors.index.json", {})
    le.save_model(small_model(n_layers=1), earlier)
    assert le.load_model(earlier).args.n_layers == 1
    kept = {"config.json", "generation_config.json", "model.safetensors", "notes.txt"}
    assert contents(earlier).keys() == kept


def test_a_full_disk(earlier, monkeypatch):
    def half_written(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    before = contents(earlier)
    monkeypatch.setattr(save, "save_file", half_written)
    with pytest.raises(le.LlamaEduError, match="No space left"):
        le.save_model(small_model(n_layers=1), earlier)
    assert contents(earlier) == before


@pytest.mark.parametrize("moves_done", range(8))  # 3 files out, 5 in
def test_an_interrupt_or_a_kill_between_any_two_moves(earlier, tmp_path, monkeypatch, moves_done):
    before, replace, moves = contents(earlier), os.replace, []

    def interrupted(source, target):
        if len(moves) == moves_done:
            shutil.copytree(earlier, tmp_path / "killed")  # what a kill would leave
            raise KeyboardInterrupt
        moves.append(replace(source, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", interrupted)
        le.save_model(small_model(n_layers=1), earlier, byte_tokenizer())
    assert contents(earlier) == before
    recovered = le.load_model(tmp_path / "killed")
    assert torch.equal(recovered(random_tokens()), small_model()(random_tokens()))
    assert not (tmp_path / "killed" / "tokenizer.json").exists()


def test_what_a_config_cannot_describe_is_refused(earlier):
    before, model = contents(earlier), small_model()
    with pytest.raises(le.LlamaEduError, match="ffn_bias, qk_norm"):
        le.save_model(small_model(ffn_bias=True, qk_norm=True), earlier)
    with (
        lab.swap(model, norm=lambda x, w, eps: x),
        pytest.raises(le.LlamaEduError, match="replaced"),
    ):
        le.save_model(model, earlier)
    assert contents(earlier) == before


def test_another_programs_config_is_not_overwritten(tmp_path):
    write_json(tmp_path / "config.json", {"theme": "dark"})
    with pytest.raises(le.LlamaEduError, match="would be lost"):
        le.save_model(small_model(), tmp_path)


def longer(model):
    model.layers.append(le.TransformerBlock(model.args))


def wider(model):
    model.embedding = nn.Embedding(110, model.args.dim)
    model.head = nn.Linear(model.args.dim, 110, bias=False)


def setting(name, value):
    parent, _, key = name.rpartition(".")
    return lambda model: setattr(model.get_submodule(parent), key, value)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (longer, "4 blocks"),
        (wider, r"embedding.weight is \[110, 40\]"),
        (setting("norm", le.RMSNorm(40, eps=0.1)), "norm.eps is 0.1"),
        (setting("rope_table.theta", 50.0), "theta is 50"),
        (setting("layers.1.attention.attend.window", 2), "window is 2"),
        (setting("layers.0.attention.q_norm", le.RMSNorm(8)), "q_norm.weight"),
        (setting("layers.2.ffn.up", nn.Linear(40, 56)), "up.bias"),
        (setting("layers.0.ffn.activation", nn.GELU()), "activation has been replaced"),
        (setting("layers.0.ffn.forward", torch.zeros_like), "forward has been replaced"),
        (setting("unembed", torch.zeros_like), "unembed has been replaced"),
        (lambda model: model.layers.pop(1), "layers.2 has been replaced"),
    ],
)
def test_a_model_that_its_args_no_longer_describe_is_refused(earlier, edit, named):
    before, model = contents(earlier), small_model()
    edit(model)
    with pytest.raises(le.LlamaEduError, match=named):
        le.save_model(model, earlier)
    assert contents(earlier) == before


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (longer, {"n_layers": 4}),
        (wider, {"vocab_size": 110}),
        (lambda model: model.layers.append(model.layers[0]), {"n_layers": 4}),
        (lambda model: setattr(model.head, "weight", model.embedding.weight), {}),
    ],
)
def test_the_way_out_saves_it_faithfully(earlier, edit, changes):
    model = small_model()
    edit(model)
    model.args = model.args.replace(**changes)
    le.save_model(model, earlier)
    assert torch.equal(le.load_model(earlier)(random_tokens()), model(random_tokens()))


def test_every_file_may_be_read_by_whoever_may_read_the_config(saved):
    assert len({path.stat().st_mode for path in saved.iterdir()}) == 1


@pytest.mark.parametrize("name", ["tokenizer.json", "config.json", "tokenizer_config.json"])
def test_a_disk_that_fills_at_any_file(earlier, full_disk, name):
    before = contents(earlier)
    with full_disk(name), pytest.raises(le.LlamaEduError, match="No space left"):
        le.save_model(small_model(n_layers=1), earlier, byte_tokenizer())
    assert contents(earlier) == before


def test_a_chat_template_stays_with_its_tokenizer(saved, tmp_path):
    template, copy = "{{ messages }}\r\n你好".encode(), tmp_path / "copy"
    (saved / "chat_template.jinja").write_bytes(template)
    le.save_model(le.load_model(saved), copy, le.load_tokenizer(saved))
    le.save_model(small_model(), copy, byte_tokenizer())  # the same tokenizer
    assert (copy / "chat_template.jinja").read_bytes() == template
    le.save_model(small_model(), copy, le.load_tokenizer("tiny"))
    assert not (copy / "chat_template.jinja").exists()
