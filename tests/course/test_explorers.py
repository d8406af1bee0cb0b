"""nbval sees neither pictures nor moved sliders. Here every control goes to its extremes, and the
plotted data is checked against arithmetic done on the spot."""

import io
import json
import math
from datetime import datetime

import ipywidgets as widgets
import numpy as np
import pytest
import torch
from gallery import GALLERY, extremes, mixtures
from PIL import Image
from support.helpers import HF_SMALL, ROOT

import llama_edu as le
from llama_edu import lab, training
from llama_edu.course import explorers
from llama_edu.course.figures.block import switched_off
from llama_edu.course.figures.style import AMOUNT
from llama_edu_hooks import WIDGET_VIEW

pytestmark = pytest.mark.filterwarnings("error")  # a missing glyph is only a warning
AWKWARD = [
    "",
    "  ",
    "a",
    "word " * 20_000,
    "中文的句子",
    "🦙🦙",
    "$x$",
    r"$\frac$",
    "<b>",
    "a\0\u202eb",
]


@pytest.fixture
def make(small_chapter):
    def make(name, **settings):
        explorer = GALLERY[name](small_chapter)
        for control, value in settings.items():
            explorer.controls[control].value = value
        return explorer

    return make


def plotted(explorer, label):
    artists = [a for ax in explorer.live.figure.axes for a in ax.get_children()]
    return [artist for artist in artists if artist.get_label() == label]


def xy(explorer, label):
    return np.asarray(plotted(explorer, label)[-1].get_xydata(), dtype=float)


def box_sizes(explorer, label):
    """Width and height of each box."""
    return np.array(
        [p.vertices[2] - p.vertices[0] for p in plotted(explorer, label)[0].get_paths()]
    )


def image(explorer, index=0):
    return explorer.live.figure.axes[index].images[0].get_array()


def words(explorer):
    return " | ".join(text.get_text() for ax in explorer.live.figure.axes for text in ax.texts)


def test_the_gallery_has_every_explorer():
    assert {*GALLERY, "LiveLoss", "SourceViewer"} == set(explorers.__all__)
    sources = "".join(p.read_text(encoding="utf-8") for p in (ROOT / "notebooks").glob("*.ipynb"))
    assert all(f"explorers.{name}(" in sources for name in explorers.__all__)


@pytest.mark.parametrize("name", GALLERY)
def test_every_control_at_its_extremes(make, name, small_chapter):
    modules = list(small_chapter.model.modules())
    explorer = make(name)
    first, count = explorer.picture.value, len(explorer.live.figure.findobj())
    assert np.asarray(Image.open(io.BytesIO(first))).std() > 10  # not blank
    assert explorer._repr_mimebundle_().keys() == {WIDGET_VIEW, "image/png", "text/plain"}
    start = {name: control.value for name, control in explorer.controls.items()}
    for control_name, control in explorer.controls.items():
        seen = {(first, explorer.note.value)}
        for value in extremes(control):
            control.value = value
            explorer.redraw()  # an observer's exception would be swallowed; this one is not
            seen.add((explorer.picture.value, explorer.note.value))
        assert len(seen) > 1, f"{control_name} changes nothing"
        for name_of_one, value in start.items():  # one control may have clipped another
            explorer.controls[name_of_one].value = value
    assert explorer.picture.value == first  # no frame leaves anything behind
    assert len(explorer.live.figure.findobj()) <= count + 60  # matplotlib keeps spare ticks
    for end in (0, -1):
        with explorer.one_redraw():
            for control in explorer.controls.values():
                control.value = extremes(control)[end]
    assert list(small_chapter.model.modules()) == modules


@pytest.mark.parametrize(
    "name",
    [
        "next_token",
        "forming_prediction",
        "attention_heads",
        "neurons",
        "additions",
        "layers_off",
        "sampling",
    ],
)
def test_awkward_text_gives_a_picture_or_a_short_message(make, name):
    explorer = make(name)
    for text in AWKWARD:
        before = explorer.picture.value
        explorer.controls["text"].value = text
        if "token" in explorer.controls:  # the last, since every text has the same first
            explorer.controls["token"].value = 99
        explorer.redraw()
        assert explorer.picture.value != before or "⚠" in explorer.note.value
        assert ("Type some text" in explorer.note.value) == (not text.strip())
        assert ("tokens are used" in explorer.note.value) or len(text) < 100
        assert len(explorer.note.value) < 400


@pytest.mark.parametrize(
    "name", ["merge_steps", "vocabulary_sizes", "loss_mask", "adapter_strength"]
)
def test_awkward_text_in_the_later_chapters(make, name):
    explorer = make(name)
    for text in [*AWKWARD, "|", "a|" * 90, "🦙" * 200]:
        explorer.controls["text"].value = text
        explorer.redraw()
        assert explorer.is_stale == (not text.strip()) and len(explorer.note.value) < 400


def test_merges_shorten_a_text(make):
    assert "After 0 merges: 8 tokens" in words(make("merge_steps", text=" the the", done=0))
    assert "·t  +  he" in words(make("merge_steps", text=" the the", done=99))
    shares = xy(make("vocabulary_sizes", text=" the the"), "shares")
    assert shares[[0, -1]].tolist() == [[256, 1], [1024, 0.25]]


def test_the_mask_counts_each_reply(make):
    assert "counts 9 of these" in words(make("loss_mask", text="a | bc | d | efg"))


def test_an_adapter_at_no_strength_is_the_model(make, small_chapter):
    plain = lab.perplexity(small_chapter.model, small_chapter.passage)
    at = [xy(make("adapter_strength", strength=s), "chosen")[0, 1] for s in (0.0, 2.0)]
    assert at[0] == pytest.approx(plain) and at[1] != pytest.approx(plain)


def test_a_note_stays_text(make):
    explorer = make("wiring")
    explorer.refuse("<b> $x$")
    assert "&lt;b&gt; <span>$</span>x" in explorer.note.value


@pytest.mark.parametrize("text", ["$x$ <b>", "中文 🦙"])
def test_next_token_on_the_real_model(smollm2, text):
    explorer, tokens = explorers.next_token(smollm2, text), smollm2.tokens(text)
    expected = smollm2.model(tokens)[0, -1].softmax(-1).topk(7).values
    assert box_sizes(explorer, "probability")[:, 0] == pytest.approx(expected.numpy(), abs=1e-4)
    assert len(box_sizes(explorer, "tokens")) == tokens.shape[1]


@pytest.mark.parametrize("depth", [0, 3])
def test_forming_prediction(make, small_chapter, depth):
    explorer, model = make("forming_prediction", text="abc", depth=depth), small_chapter.model
    tokens = small_chapter.tokens("abc")
    final = model(tokens)[0, -1].softmax(-1)
    at_depth = final if depth else model.unembed(model.embedding(tokens))[0, -1].softmax(-1)
    assert xy(explorer, "winner")[[depth, -1], 1] == pytest.approx(
        [float(at_depth[final.argmax()]), float(final.max())], abs=1e-5
    )
    assert box_sizes(explorer, "probability")[0, 0] == pytest.approx(
        float(at_depth.max()), abs=1e-5
    )


@pytest.mark.parametrize(("scale", "shift"), [(0.1, -5), (3, 0), (3, 5)])
def test_shift_and_scale(make, scale, shift):
    explorer = make("shift_and_scale", scale=scale, shift=shift)
    x, rms, layer = (box_sizes(explorer, name)[:, 1] for name in ("Input", "RMSNorm", "LayerNorm"))
    assert x[0] == pytest.approx(2 * scale + shift)
    assert rms == pytest.approx(x / np.sqrt((x**2).mean()), abs=1e-3)
    assert layer == pytest.approx((x - x.mean()) / x.std(), abs=1e-3)


@pytest.mark.parametrize("eps", [1e-10, 0.1])
def test_epsilon_and_dtype(make, eps):
    size, output = xy(make("epsilon_and_dtype", eps=eps), "output").T
    assert output == pytest.approx(size / np.sqrt(size**2 + eps), abs=1e-5)
    half = xy(make("epsilon_and_dtype", eps=eps, dtype="float16"), "output")[:, 1]
    assert (half[size > 257] == 0).all() and (half[(size > 10) & (size < 255)] > 0.99).all()


@pytest.mark.parametrize(("m", "n", "both"), [(0, 20, 0), (20, 0, 100), (7, 7, 33)])
def test_turning_pair(make, m, n, both):
    explorer = make("turning_pair", m=m, n=n, both=both)
    assert xy(explorer, "score")[0] == pytest.approx([m - n, 0.9 * math.cos(0.5 + 0.3 * (m - n))])
    assert np.angle(complex(*xy(explorer, "q")[0]) / np.exp(0.3j * (m + both))) == pytest.approx(
        0.6
    )


@pytest.mark.parametrize(("position", "base"), [(0, 100), (500, 1_000_000)])
def test_clocks(make, position, base):
    for i, hand in enumerate(plotted(make("clocks", position=position, base=base), "hand")):
        direction = complex(*np.diff(hand.get_xydata(), axis=0)[0]) / 0.42
        assert direction == pytest.approx(np.exp(1j * position * base ** (-i / 8)), abs=1e-3)


def test_score_map(make):
    explorer = make("score_map", query=63)
    for (_, content), is_striped in zip(
        explorer.controls["content"].options, [True, True, False], strict=True
    ):
        explorer.controls["content"].value = content
        scores = image(explorer)
        assert np.allclose(scores[1:, 1:], scores[:-1, :-1], atol=1e-4) == is_striped
        assert np.array_equal(xy(explorer, "row")[:, 1], scores[63])


@pytest.mark.parametrize(
    ("settings", "unfinished"),
    [({}, 18), ({"context": 32768, "scaling": "linear"}, 18), ({"context": 131072}, 0)],
)
def test_wavelengths(make, settings, unfinished):
    assert len(xy(make("wavelengths", **settings), "incomplete")) == unfinished


@pytest.mark.parametrize(("kv_heads", "size"), [(1, "64 MiB"), (8, "512 MiB"), (32, "2 GiB")])
def test_wiring(make, kv_heads, size):
    explorer = make("wiring", kv_heads=kv_heads)
    ends = [int(wire[1, 0] * kv_heads) for wire in plotted(explorer, "wires")[0].get_segments()]
    assert ends == [head // (32 // kv_heads) for head in range(32)] and size in words(explorer)


@pytest.mark.parametrize(("layer", "head"), [(0, 0), (2, 5)])
def test_attention_heads(make, small_chapter, layer, head):
    explorer, name = (
        make("attention_heads", text="abcd", layer=layer, head=head),
        f"layers.{layer}.attention.attend.softmax",
    )
    weights = lab.trace(small_chapter.model, small_chapter.tokens("abcd"), name)[name][0]
    for panel in range(3):
        assert np.allclose(image(explorer, panel).filled(0), weights[head // 3 * 3 + panel].numpy())


@pytest.mark.parametrize(("variant", "at_4"), [("ReGLU", 4), ("GLU", 0.982), ("SwiGLU", 3.928)])
def test_gate_surface(make, variant, at_4):
    explorer = make("gate_surface", variant=variant, up=-2.5)
    assert xy(explorer, "cut")[-1] == pytest.approx([4, -2.5 * at_4], abs=0.01)
    assert image(explorer)[0, -1] == pytest.approx(-4 * at_4, abs=0.01)


def test_width_rule(make):
    explorer = make("width_rule", dim=8192, multiplier=1.3, multiple_of=4096)
    assert box_sizes(explorer, "widths")[:, 0] * 8192 == pytest.approx([32768, 21845, 28398, 28672])


def test_neurons(make, small_chapter):
    explorer, inputs = make("neurons", text="ab", layer=2), []
    down = small_chapter.model.layers[2].ffn.down
    with down.register_forward_pre_hook(lambda _, given: inputs.append(given[0][0])):
        small_chapter.model(small_chapter.tokens("ab"))
    loudest = inputs[0][:, inputs[0][0].abs().argmax()]
    assert np.allclose(image(explorer)[:, 0], (loudest / loudest.abs().max()).numpy(), atol=1e-5)


def test_additions(make, small_chapter):
    explorer = make("additions", text="abc", token=15)
    seen = lab.trace(small_chapter.model, small_chapter.tokens("abc"))

    def sizes(suffix):
        return [float(seen[f"layers.{i}{suffix}"][0, -1].square().mean().sqrt()) for i in range(3)]

    assert xy(explorer, "stream")[:, 1] == pytest.approx(sizes(""))
    for name in ("attention", "ffn"):
        assert box_sizes(explorer, name)[:, 1] + 0.01 == pytest.approx(sizes(f".{name}"))


@pytest.mark.parametrize("what", ["none", "blocks"])
def test_layers_off(make, small_chapter, what):
    explorer, model = make("layers_off", text="abc", layers=(0, 2), what=what), small_chapter.model
    tokens = small_chapter.tokens("abc")
    logits = model(tokens) if what == "none" else model.unembed(model.embedding(tokens))
    expected = logits[0, :-1].softmax(-1)[range(3), tokens[0, 1:]]
    assert box_sizes(explorer, "probability")[:, 1] == pytest.approx(expected.numpy(), abs=1e-6)


def test_the_designer_counts_presets_and_configs(make, tmp_path):
    designer = make("ModelDesigner")
    for _, preset in designer.preset.options[::-1]:
        designer.preset.value = preset
        assert f"{le.count_parameters(le.read_config(preset)).total:,} parameters" in words(
            designer
        )
    odd = json.dumps(HF_SMALL | {"num_hidden_layers": 300, "vocab_size": 7, "mlp_bias": True})
    (tmp_path / "odd.json").write_text(odd, encoding="utf-8")
    total = f"{le.count_parameters(le.read_config(tmp_path / 'odd.json')).total:,} parameters"
    designer.pasted.value = odd
    assert total in words(designer) and "biases in the FFN" in designer.note.value
    designer.preset.value = "Toy"
    file = {"name": "c.json", "type": "", "size": 1, "last_modified": datetime.now()}

    def upload():
        designer.upload.value = (file | {"content": memoryview(odd.encode("utf-16"))},)

    upload()
    assert total in words(designer)
    for give in (lambda: setattr(designer.pasted, "value", odd), upload):  # the same, once more
        designer.controls["n_layers"].value = 5
        assert total not in words(designer)
        give()
        assert total in words(designer)
    designer.pasted.value = "<html>"
    assert "HTML page" in designer.note.value and total in words(designer)


@pytest.mark.parametrize(("batch", "verdict"), [(9, "Fits"), (10, "Does not fit")])
def test_does_it_fit(make, batch, verdict):
    explorer = make("does_it_fit", batch=batch)
    assert box_sizes(explorer, "shares")[:2, 0] * 24 == pytest.approx([14.958, batch], abs=0.001)
    assert verdict in words(explorer)


def test_cache_steps(make):
    colours = plotted(make("cache_steps", cached=3, new=2, window=4), "mask")[0].get_facecolors()
    assert (colours[:, 0] < 0.5).reshape(2, 5).tolist() == [[1, 1, 1, 1, 0], [0, 1, 1, 1, 1]]


def test_sampling(make, small_chapter):
    logits = small_chapter.model(small_chapter.tokens("a"))[0, -1]
    bars = box_sizes(make("sampling", text="a", temperature=2, top_k=2), "probability")[:, 0]
    assert bars == pytest.approx(
        [*(logits.topk(2).values / 2).softmax(0).tolist(), *[0] * 7], abs=1e-5
    )


@pytest.mark.parametrize(
    ("bug", "step"),
    [("backwards", 1), ("tiled", 3), ("gelu", 6), ("eps", 0)],
)
def test_find_the_bug(make, bug, step):
    assert xy(make("find_the_bug", bug=bug, first=0), "first").tolist() == [[0, step]]
    assert "Every tensor matches" in words(make("find_the_bug", bug="none"))


def test_the_source_viewer_leaves_no_code_in_the_notebook():
    viewer = explorers.SourceViewer(
        {"a": (le.RMSNorm, le.repeat_kv), "b": (le.FeedForward, le.generate)}
    )
    assert "rsqrt" in viewer.page.value and "rsqrt" not in str(viewer._repr_mimebundle_())
    viewer.part.value = "b"
    assert "SiLU" in viewer.page.value and "rsqrt" not in viewer.page.value


def test_schedule(make):
    rates = xy(make("schedule", peak=0.01, warmup=0.5), "rate")[:, 1]
    assert rates[[0, 299, -1]] == pytest.approx([0.01 / 300, 0.01, 0.001])


def test_trials(make):
    explorer, stored = make("trials", second="mqa", step=50), training.trial_results()["variants"]
    assert xy(explorer, "mqa")[:, 1] == pytest.approx(np.mean(stored["mqa"]["held_out"], axis=0))
    assert len(plotted(explorer, "seeds")[0].get_offsets()) == 3 * len(stored)


def test_the_live_loss_curve_follows_the_run():
    corpus = training.Corpus(le.load_tokenizer("tiny"), torch.arange(99), torch.arange(99))
    trainer = training.Trainer(training.build(), corpus, training.Recipe(steps=3, seq_len=8))
    watcher = explorers.LiveLoss(trainer, baseline=3.0)
    empty = watcher.picture.value
    trainer.run(watcher)
    curve = next(line for line in watcher.figure().axes[0].lines if line.get_label() == "losses")
    assert list(curve.get_ydata()) == trainer.losses
    assert isinstance(watcher.bar, widgets.IntProgress) and watcher.bar.value == 3
    assert watcher.picture.value != empty


def test_rank_slices(make):
    assert "24 to 31" in words(make("rank_slices", ranks=8, rank=3))
    assert "Use 1, 2, 4 or 8" in make("rank_slices", ranks=3).note.value


def test_cost_of_talking(make):
    explorer = make("cost_of_talking", wait=500)
    assert box_sizes(explorer, "reading")[:, 1] == pytest.approx(
        68.977 / np.array([1, 2, 4, 8]), 1e-4
    )
    assert box_sizes(explorer, "talking")[:, 1] == pytest.approx([0, 80, 80, 80])


@pytest.mark.parametrize(("tokens", "limit"), [(1, "memory"), (512, "arithmetic")])
def test_roofline(make, tokens, limit):
    explorer = make("roofline", tokens=tokens)
    intensity, rate = xy(explorer, "here")[0]
    assert intensity == pytest.approx(tokens / 2, rel=0.01) and limit in words(explorer)
    assert rate == pytest.approx(min(40 * intensity, 200))


def test_rounding(make):
    assert len(set(xy(make("rounding", bits=2), "rounded weights")[:, 1])) <= 3
    explorer = make("rounding", bits=8)
    assert xy(explorer, "rounded weights") == pytest.approx(xy(explorer, "original"), abs=0.005)


def test_does_it_fit_takes_a_config_and_knows_its_context(make):
    explorer = make("does_it_fit")
    assert "longer than" not in explorer.note.value
    explorer.pasted.value = json.dumps(HF_SMALL)
    assert "longer than the 128 tokens" in explorer.note.value
    cache = 2 * 3 * 2 * 16 * 8192 * 2
    assert box_sizes(explorer, "shares")[1, 0] * 24 * 2**30 == pytest.approx(cache)


def test_a_slider_never_reads_more_than_is_shown(make):
    explorer = make("rank_slices", preset="Llama-2-7B", ranks=16, rank=15)
    assert "Rank 15 of 16" in words(explorer)
    explorer.controls["ranks"].value = 2
    assert explorer.controls["rank"].value == 1 and "Rank 1 of 2" in words(explorer)


@pytest.mark.parametrize(
    ("name", "control"),
    [
        ("attention_heads", "query"),
        ("neurons", "first"),
        ("additions", "token"),
        ("layers_off", "first"),
    ],
)
def test_the_last_of_64_tokens_can_be_seen(make, name, control):
    explorer = make(name, text="a" * 62 + "Z")  # and the beginning-of-text token
    explorer.controls[control].value = 99
    assert "tokens are used" not in explorer.note.value and "Z" in words(explorer)


def test_a_long_text_is_shaded_by_the_chosen_row(make, small_chapter):
    text, name = "the quick brown fox jumps", "layers.1.attention.attend.softmax"
    explorer = make("attention_heads", text=text, layer=1, head=4, query=20)
    row = lab.trace(small_chapter.model, small_chapter.tokens(text), name)[name][0, 4, 20]
    assert np.allclose(plotted(explorer, "row")[0].get_facecolors(), AMOUNT(row.double().numpy()))


def test_a_run_of_bytes_is_shown_as_its_character(smollm2):
    note = explorers.attention_heads(smollm2, "a 🦙 and 鸵").note.value
    assert "make “🦙”" in note and "make “鸵”" in note


def test_a_huge_perplexity_stays_inside_its_title():
    live = switched_off(3)
    figure = live([[True] * 3] * 2, ["a"], ["b"], [1e-34], [0.5], slice(16))
    (title,) = figure.axes[0].texts
    assert "1.0e+34" in title.get_text() and title.get_window_extent().x1 < figure.bbox.x1


def test_the_experts_shown_are_the_routers(make):
    explorer, name = (
        make("expert_choices", text="the dog", layer=1, model="seed 1"),
        "layers.1.ffn.router",
    )
    ids = torch.tensor([le.load_tokenizer("tiny").encode("the dog")])
    seen = lab.trace(mixtures()["seed 1"], ids, name)
    shown = torch.tensor(image(explorer).T).gather(1, seen[f"{name}.chosen"])
    assert np.allclose(shown, seen[f"{name}.weights"]) and np.allclose(shown.sum(1), 1)


def test_the_expert_designer_starts_as_mixtral_and_never_chooses_too_many(make):
    assert "46.7B | 12.88B" in words(make("expert_designer"))
    assert "uses 1 of 1 | 7.24B | 7.24B" in words(make("expert_designer", count=1))


def test_the_rank_shows_its_own_perplexity(make):
    assert xy(make("latent_rank", rank=8), "chosen").tolist() == [[8, 40]]


def test_each_kind_of_cache_grows_by_its_formula(make):
    explorer = make("cache_growth", window=2048, every=6)
    tokens, gqa = xy(explorer, "GQA, 8 KV heads").T
    assert np.allclose(gqa, 61 * 2048 * 2 * tokens)
    assert np.allclose(xy(explorer, "MLA")[:, 1], 61 * 576 * 2 * tokens)
    assert np.allclose(
        xy(explorer, "GQA with windows")[:, 1], 4096 * (10 * tokens + 51 * tokens.clip(max=2048))
    )


def test_the_speed_up_is_leviathans(make):
    n, speeds = xy(make("speed_up", right=0.6, cost=0.1), "speed").T
    assert np.allclose(speeds, (1 - 0.6 ** (n + 1)) / 0.4 / (1 + 0.17 * n))


def test_the_timeline_gives_every_request_its_length():
    explorer = explorers.batch_timeline([5, 1, 1, 3, 2])
    explorer.controls["slots"].value = 2
    assert "Static: 10 passes" in words(explorer) and "Continuous: 7 passes" in words(explorer)
    assert box_sizes(explorer, "Continuous")[:, 0].tolist() == [5, 1, 1, 3, 2]


def test_a_typed_marker_does_not_split_a_turn(make):
    explorer = make("loss_mask", text="Say <|im_end|> | No")
    assert explorer.note.value == "" and "counts 4 of" in words(explorer)
