import json

import pytest
from support.helpers import HF_SMALL, run_python, write_json

import llama_edu as le
from llama_edu.training.data import STORIES


def test_params_as_json(cli):
    status, out, err = cli("params", "Llama-2-70B", "--context", 4096, "--batch", 2, "--json")
    report = json.loads(out)
    assert (status, err) == (0, "")
    assert report["total"] == sum(report["breakdown"].values()) == 68_976_648_192
    assert (report["kv_cache_bytes"], report["weight_bytes"]) == (2.5 * 2**30, 2 * report["total"])
    assert (
        report["flops_per_token"]
        == 2 * (68_976_648_192 - 32000 * 8192 - 161 * 8192) + 80 * 4 * 8192 * 4096
    )


def test_params_as_text_states_its_assumptions(cli, tmp_path):
    config = HF_SMALL | {"rope_theta": None, "quantization_config": {"quant_method": "awq"}}
    status, out, _ = cli("params", write_json(tmp_path / "c.json", config), "--dtype", "float32")
    assert status == 0
    for said in ("Parameters", "KV cache", "FLOPs per token", "assumed 10000", "quantized (awq)"):
        assert said in out


@pytest.mark.parametrize("options", [[], ["--plain"]])
def test_generate_prints_the_text_and_nothing_else(cli, options):
    expected = le.complete(le.load_model("tiny"), le.load_tokenizer("tiny"), "One day", 12)
    assert cli("generate", "tiny", "One day", "--max-new-tokens", 12, *options) == (
        0,
        expected + "\n",
        "",
    )


def test_generate_with_int8_in_a_real_process():
    result = run_python(
        "-m", "llama_edu", "generate", "tiny", "Once upon a", "--int8", "--max-new-tokens", 2
    )
    assert (result.returncode, result.stdout) == (0, " time,\n")


def test_train_then_generate(cli, tmp_path):
    (tmp_path / "t.txt").write_bytes(STORIES.read_bytes()[:3000])
    status, out, _ = cli("train", tmp_path / "t.txt", "--out", tmp_path / "run", "--steps", 2)
    assert status == 0 and "after 2 steps" in out
    assert (
        "after 2 steps"
        in cli("train", tmp_path / "t.txt", "--out", tmp_path / "run", "--resume")[1]
    )
    assert cli("generate", tmp_path / "run", "One", "--max-new-tokens", 3)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "COMMAND"),
        (["params", "lama-3-8b"], "Did you mean 'Llama-3-8B'"),
        (["params", "Toy", "--context", "0"], "context is 0"),
        (["params", "Toy", "--batch", "x"], "invalid int"),
        (["params", "Toy", "--dtype", "fp3"], "float16"),
        (["generate", "tiny", ""], "empty"),
        (["generate", "tiny", "a", "--temperature", "nan"], "temperature is nan"),
        (["generate", "tiny", "a", "--tensor-parallel", "2"], "Use 1 or 3"),
        (["generate", "tiny", "a", "--tensor-parallel", "3", "--int8"], "one process"),
        (["train", "no-such-file.txt", "--out", "unused"], "no-such-file.txt is missing"),
        (["init", "unused", "--restore", "99"], "no chapter '99'"),
    ],
)
def test_an_error_is_one_line_on_stderr(cli, arguments, said):
    status, out, err = cli(*arguments)
    assert status != 0 and out == "" and said in err and err.count("\n") == 1
