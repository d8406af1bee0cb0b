import io

import pytest
from support.chat_models import chat_tokenizer, save_chat_model
from support.helpers import small_model

import llama_edu as le
from llama_edu.course_model import CHAT_MODEL
from llama_edu.inference.chat import Conversation
from llama_edu.inference.sampling import Sampler

TOKENIZER = chat_tokenizer()


@pytest.fixture
def model():
    return small_model(vocab_size=TOKENIZER.vocab_size)


def test_smollm2_answers_and_stops_even_if_the_checkpoint_names_no_stop():
    model, tokenizer = le.load_model(CHAT_MODEL), le.load_tokenizer(CHAT_MODEL)
    model.stop_ids = ()
    asked = [{"role": "user", "content": "What is the capital of Peru?"}]
    assert le.chat(model, tokenizer, asked, 30) == "The capital of Peru is Lima."


def test_the_cache_is_kept_and_changes_no_reply(model):
    talk, fed = Conversation(model, TOKENIZER, Sampler(), system="S", max_new_tokens=5), []
    for text in ("a long first question, " * 4, "b", "c"):
        with model.embedding.register_forward_hook(lambda _, ids, out: fed.append(out.shape[1])):
            reply = "".join(talk.reply(text))
        assert reply == le.chat(model, TOKENIZER, [*talk.opening, *talk.turns[:-1]], 5)
    assert sum(fed) < 1.3 * len(TOKENIZER.encode_chat([*talk.opening, *talk.turns]))


def test_a_full_context_forgets_the_oldest_turns_and_keeps_the_system_message(model):
    talk = Conversation(model, TOKENIZER, Sampler(), system="S", context=90, max_new_tokens=4)
    for n in range(6):
        reply = "".join(talk.reply(f"q{n}"))
        assert reply == le.chat(model, TOKENIZER, [*talk.opening, *talk.turns[:-1]], 4)
    assert 0 < talk.forgotten == 6 - len(talk.turns) // 2
    before = list(talk.turns)
    with pytest.raises(le.LlamaEduError, match="Shorten it"):
        list(talk.reply("x" * 200))
    assert talk.turns == before


@pytest.mark.parametrize("passes", [0, 1, 3])
def test_an_interrupt_in_the_middle_of_a_pass_leaves_a_usable_cache(model, passes):
    talk, left = Conversation(model, TOKENIZER, Sampler(), max_new_tokens=6), iter(range(passes))

    def interrupt(*_):
        if next(left, None) is None:
            raise KeyboardInterrupt

    with model.layers[1].register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        list(talk.reply("first"))
    assert "".join(talk.reply("second")) == le.chat(model, TOKENIZER, talk.turns[:-1], 6)


def test_the_command_survives_a_long_line_and_ctrl_c(tmp_path, cli, monkeypatch):
    class Typing(io.StringIO):
        def readline(self):
            if (line := super().readline()) == "^C\n":
                raise KeyboardInterrupt
            return line

    folder = save_chat_model(tmp_path)
    monkeypatch.setattr("sys.stdin", Typing("Hi\n\n^C\n" + "x" * 300 + "\nAgain\nAnd again"))
    status, out, err = cli("chat", folder, "--max-new-tokens", 4, "--context", 60)
    first = le.chat(le.load_model(folder), TOKENIZER, [{"role": "user", "content": "Hi"}], 4)
    assert status == 0 and out.startswith(f"{first}\n") and out.count("\n") >= 3
    assert all(said in err for said in ("Ctrl-C again", "Shorten it", "forgotten"))
    monkeypatch.setattr("sys.stdin", Typing("^C\n^C\n"))
    assert cli("chat", folder)[0] == 130


def test_each_command_says_when_the_model_is_for_the_other(tmp_path, saved, cli):
    status, out, err = cli("chat", saved)
    assert (status, out) == (1, "") and "base model" in err
    assert cli("generate", saved, "a", "--max-new-tokens", 1)[2] == ""
    status, _, err = cli("generate", save_chat_model(tmp_path / "chat"), "a", "--max-new-tokens", 1)
    assert status == 0 and "This is a chat model" in err
