"""The chapters under the edits that they invite, and the notes that take the place of errors."""

import nbformat
import pytest
from support.helpers import NOTEBOOKS, execute, printed, read_notebook, run_python

from llama_edu_hooks import BROKEN_CLAIM

# chapter -> (old text, new text, what the outputs must then show)
EDITS = {
    1: [
        ("The Eiffel Tower is in", "The Colosseum is in", 'the next token is " Paris"'),
        ('word = " seven"', 'word = " llama"', "several tokens, [' l', 'lam', 'a']"),
        ("range(6)", "range(2)", ""),
        ("[2.0, 1.0, 0.0]", "[2000.0, 1.0, 0.0]", "the formula gives torch's softmax"),
    ],
    2: [
        ("300.0", "200.0", "the squares overflow"),
        ("[3.0, 1.0, -1.0, 5.0]", "[5.0, 5.0, 5.0]", "RMSNorm does see a shift"),
        ("gain=1.0, eps=1e-6", "gain=1.0, eps=1e-3", "0.707 and 0.999"),
        ("torch.randn(512, 4096,", "torch.randn(64, 100,", "64 tokens of 100 channels"),
        ('"no normalization"', '"my experiment"', "my experiment: perplexity NaN"),
    ],
    3: [
        ("base=10_000", "base=100_000", "18 pairs never finish"),
        ("m = 4\n", "m = 7\n", "RoPE at position 7"),
        ("frequencies(128), 4096", "frequencies(64), 2048", "of 32 pairs never finish a turn in 2,048"),
        ("(3, 1), (43, 41)", "(5, 1), (404, 400)", "at (404, 400)"),
    ],
    4: [
        ("red fox blue owl green bee red fox blue owl green bee", "cat dog bird cat dog bird", "{4: 2, 5: 3}"),
        ("n_kv_heads=2,", "n_kv_heads=3,", "'k_proj.weight': [24, 20]"),
        ("torch.randn(6, 12)", "torch.randn(8, 10)", "[8, 8]"),
        ("20, 6, 8", "32, 4, 16", "[2, 4, 5, 16]"),
        ('"The cat sat down because it"', '"word " * 40', ""),
    ],
    5: [
        ("torch.linspace(-5, 3, 401)", "torch.linspace(0, 9, 50)", ""),
        ("(8192, 4096, 1.3)", "(8192, 4096, 1.0)", "the rule gives every published width"),
        ("dim=8, n_layers", "dim=12, n_layers", ""),
        ("nn.functional.gelu", "nn.functional.relu", "the perplexity nearly doubles"),
        ("{args.n_layers // 2}", "{0}", ""),
    ],
    6: [
        ("(0.02, 0.09)", "(0.02, 0.03, 0.04)", "only post-norm with large weights"),
        ("n_layers=24", "n_layers=5", ""),
        ("vocab_size=1000", "vocab_size=50", ""),
        ("(2, 16))", "(3, 7))", "[3, 7] → [3, 7, 50]"),
        ("count=16", "count=3", "at all 10 positions"),
        ("[:, :32]", "[:, :8]", "On these 8 tokens"),
    ],
    7: [
        ("1000, 256, 2, 704, 4", "500, 128, 3, 300, 2", ""),
        ('chosen = "Llama-3.1-8B"', 'chosen = "Llama-2-70B"', "Llama-2-70B, before any text"),
        ('read_config("Qwen2.5-3B")', 'read_config("Mistral-7B")', "these parts add up"),
        ("seq = 50", "seq = 7", ""),
    ],
    8: [
        ("a king lived in a castle with his", "", ""),
        ('"Once upon a time, "', '"My cat"', "top-p keeps anything from one token"),
        ('"The sky is"', '"The sky over the high mountains of Peru is always"', ""),
        ("[0.5, 0.3, 0.15, 0.05]", "[1.0, 3.0, 2.0]", ""),
        ("p = 0.9\n", "p = 0.5\n", "top-p = 0.5 keeps"),
        ("capital of Japan", "capital of Italy", 'the answer is " Tokyo"'),
    ],
    9: [
        ("layer = 0\n", "layer = 7\n", "model.layers.7.self_attn"),
        ('"dim": 512', '"dim": 1024', "the rule gives 1,408"),
        ("start_pos, seq = 3, 2", "start_pos, seq = 200, 3", ""),
        ('"3MB"', '"1MB"', ""),
        ("The Eiffel Tower is in the city of", "Hello there", ""),
    ],
    10: [
        ("steps=150", "steps=30", "the two keep up with each other"),
        ("peak=5e-3", "peak=1e-2", "this is the package's schedule"),
        ("(0.02, 1.0)", "(0.1,)", "small weights start at ln 1024"),
        # An interrupt after step 40
        ("trainer.run(watcher)", "[trainer.step() for _ in range(30)]", "after 40 of 600 steps. Run the cell above again"),
    ],
    11: [
        ('"Llama-2-70B", 2**30', '"Llama-2-13B", 2**30', "Llama-2-13B: memory on each device"),
        ("[[1.0, 2.0], [3.0, 4.0]]", "[[0.1, 0.7], [-3.0, 4.5]]", ""),
        ("small.dim), 3", "small.dim), 2", "rank 0; rank 1; their sum"),
        ("run_on_ranks(hello, 3)", "run_on_ranks(hello, 2)", "now has 11\n"),
    ],
    12: [
        ("40 * torch.randn(5, 16)", "torch.randn(3, 16)", "a bare exponential would overflow"),
        ("9, 2048, 64", "4, 256, 64", ""),
        ("[1, 2, 4, 8, 16, 64, 256]", "[1, 2]", ""),
        ("torch.arange(3.0)", "torch.arange(5.0, 8.0)", "the flag gives 0"),
    ],
    13: [
        ('"slow": 3, "log": 1', '"slow": 3, "bow": 9', "the first merges are l + o"),
        ("for word, times in common], 300)", "for word, times in common], 40)", ""),
        ("unhurried alpacas grazed", "the cat sat", "the two cuts differ"),
        ("Llamas   can't count", "Ünïcödé\\t\\n ٣ can't count", ""),
    ],
    14: [
        ('question = "What is the capital of Peru?"', 'question = "Who are you?"', "the twin answers"),
        ("rank=8, scale=2.0", "rank=1, scale=1.0", "134,820,288"),
        ("steps=20,", "steps=2,", "it goes from never using the form"),
    ],
    15: [
        ("loudest_quarter(16)", "loudest_quarter(1536)", "the model is wrecked"),
        ("Experts(count=5, top_k=2, width=12)", "Experts(count=9, top_k=1, width=3)", "expert 8 gets"),
        ("steps=200,", "steps=10,", ""),
        ("trained(balance=0.05)", "trained(balance=0.0)", "every expert has work"),
    ],
    16: [
        ("Latent(rank=24,", "Latent(rank=5,", "[1, 10, 1, 13]"),
        ("Yarn(factor=4,", "Yarn(factor=1,", "only YaRN lasts"),
        ("[6], list(range(6))", "[0], [0] * 6", "with RoPE, the two forms differ"),
    ],
    17: [
        ("def from_the_text(ids, count=8)", "def from_the_text(ids, count=0)", "only the copy gains"),
        ("lengths = [6, 32, 5, 9, 24, 4, 7, 12, 5, 28, 8, 4]", "lengths = [3, 70, 9]", "static: 70 passes"),
        ("outcomes((p - q).clamp(min=0))", "outcomes(q)", "the rule gives p"),
    ],
}  # fmt: skip


@pytest.mark.thorough
@pytest.mark.parametrize("number", range(1, len(NOTEBOOKS) + 1))
def test_an_edited_chapter_runs_on_and_says_what_is_true(number, smollm2):
    notebook, edits = read_notebook(NOTEBOOKS[number - 1]), EDITS[number]
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for old, new, _ in edits:
        assert any(old in cell.source for cell in code), old
        for cell in code:
            cell.source = cell.source.replace(old, new)
    shown = "".join(map(printed, execute(notebook)))
    assert len(edits) >= 3 and [said for *_, said in edits if said not in shown] == []


@pytest.mark.thorough
@pytest.mark.parametrize("path", NOTEBOOKS[1:6], ids=lambda path: path.name[:2])
def test_no_check_fails_by_chance(path, monkeypatch):
    """From the first cell that draws random numbers, 100 times over, without the slow cells."""
    monkeypatch.setenv("LLAMA_EDU_MODEL", "tiny")
    notebook = read_notebook(path)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    slow = ("chapter", "model", "explorers.", "check", "damage", "gradient_by_depth(w", "512")
    again = [source for source in sources[2:] if not any(word in source for word in slow)]
    loop = (
        "figures.lines = figures.heatmaps = figures.point_clouds = lambda *_, **__: None\n"
        "figures.complex_plane = figures.bars = figures.histograms = course.show_source = figures.lines\n"
        f"for _ in range(100):\n    for source in {again!r}:\n        exec(source)"
    )
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in [*sources, loop]]
    assert any("randn" in source or "randint" in source for source in again)
    assert printed(execute(notebook)[-1]).count(BROKEN_CLAIM) <= 1  # one odd draw in 100 may note


def notebook_of(*sources):
    cells = ["from llama_edu import course", *sources]
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in cells])


def test_notes_and_verdicts_follow_the_result_and_show_once():
    _, broken, held, hidden, last = execute(
        notebook_of(
            "course.claim(1 > 2, 'one is <b>more</b>')\n'the result'",
            "course.claim(2 > 1, 'two is more')",
            "course.check('norm_count', 65)\nprint('after')",
            "course.check('norm_count', 65)",
        )
    )
    assert printed(broken).startswith(f"'the result'{BROKEN_CLAIM} that one is <b>more</b>.")
    assert "<b>" not in broken.outputs[1].data["text/html"] and held.outputs == []
    assert printed(hidden).count("✓") == printed(last).count("✓") == 1


@pytest.mark.parametrize("flag", ["--nbval", "--nbval-lax"])
def test_a_broken_claim_fails_the_tests_in_any_folder_and_no_progress_is_touched(tmp_path, flag):
    notebook = notebook_of(
        "course.claim(True, 'this holds')",
        "course.claim(False, 'this does not')",
        "assert 'not attempted' in repr(course.summary(6)).split('norm_count')[1][:22]",
        "_ = course.check('norm_count', 65)",
    )
    nbformat.write(notebook, tmp_path / "chapter.ipynb")  # with no outputs to compare
    progress = tmp_path / "llama_edu_progress.jsonl"
    progress.write_bytes(before := b'{"version": 1, "id": "norm_count", "passed": false}\n')
    arguments = "-m", "pytest", flag, "--nbval-current-env", "chapter.ipynb"
    result = run_python(*arguments, cwd=tmp_path, LLAMA_EDU_WORK="")
    assert "1 failed, 4 passed" in result.stdout and "this does not" in result.stdout
    assert progress.read_bytes() == before
