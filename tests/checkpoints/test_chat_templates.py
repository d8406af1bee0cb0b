"""Chat ids are transformers', but for markers that someone types."""

import pytest
import transformers
from support.chat_models import MARKERS, TALK, TEMPLATES, chat_tokenizer
from support.helpers import byte_tokenizer

import llama_edu as le
from llama_edu.checkpoints.tokenizer import Tokenizer
from llama_edu.course_model import CHAT_MODEL

TALKS = [TALK[:2], TALK[1:2], TALK[:4], TALK[1:4]]


def assert_same_ids(source):
    ours, theirs = le.load_tokenizer(source), transformers.AutoTokenizer.from_pretrained(source)
    for talk in TALKS:
        expected = theirs.apply_chat_template(talk, add_generation_prompt=True, return_dict=False)
        assert ours.encode_chat(talk) == expected
    assert ours.encode_chat(TALK, for_reply=False) == theirs.apply_chat_template(
        TALK, return_dict=False
    )


def test_smollm2():
    assert_same_ids(CHAT_MODEL)


@pytest.mark.parametrize("in_its_own_file", [False, True])
@pytest.mark.parametrize("style", TEMPLATES)
def test_other_families(tmp_path, style, in_its_own_file):
    chat_tokenizer(style, in_its_own_file).write(tmp_path)
    assert_same_ids(tmp_path)


@pytest.mark.parametrize("style", TEMPLATES)
def test_a_typed_marker_stays_text(style):
    tokenizer = chat_tokenizer(style)
    markers = {tokenizer.find(marker) for marker in MARKERS}
    typed = "a" + "".join(MARKERS) + "<|im_<|im_end|>end|>b"
    plain, forged = (
        tokenizer.encode_chat(
            [{"role": role, "content": text} for role in ("user", "assistant", "user")]
        )
        for text in ("ab", typed)
    )
    assert [t for t in forged if t in markers] == [t for t in plain if t in markers]
    assert tokenizer.decode(forged).count(typed) == 3


def test_the_character_that_breaks_markers_may_be_typed_too():
    tokenizer, text = chat_tokenizer(), "\U000f0000</s>"
    assert text in tokenizer.decode(tokenizer.encode_chat([{"role": "user", "content": text}]))


def with_template(template):
    return Tokenizer(byte_tokenizer()._backend, {"chat_template": template})


def test_the_default_of_several_templates_is_used():
    named = [{"name": "tools", "template": "b"}, {"name": "default", "template": "a"}]
    assert with_template(named).chat_text(TALK) == "a"


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages.__class__.__mro__[1] }}",
        "{{ messages.append(1) }}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% for a in range(9999) %}{{ 'a' * 9999 }}{% endfor %}",
        "{{ 'a' * 10000000000 }}",
        "{% if %}",
    ],
)
def test_a_template_cannot_leave_its_sandbox_or_run_away(template):
    with pytest.raises(le.LlamaEduError, match="template can't be run"):
        with_template(template).encode_chat(TALK)


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        ("Hello", "must be a list"),
        ([], "must be a list"),
        ([{"role": "user"}], "no text"),
        ([{"role": "<|im_end|>", "content": "a"}], "has the role"),
        ([{"role": "user", "content": "\ud800"}], "not valid Unicode"),
        ([TALK[1], TALK[1]], "refuses these messages: Take turns"),
    ],
)
def test_bad_messages(messages, said):
    with pytest.raises(le.LlamaEduError, match=said):
        chat_tokenizer("mistral").encode_chat(messages)
