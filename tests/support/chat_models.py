"""Small chat models, with templates of our own in the manner of three families."""

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

import llama_edu as le
from llama_edu.checkpoints.tokenizer import Tokenizer
from support.helpers import small_model

MARKERS = "<s> </s> <|eot|> <|head|> <|body|> [INST] [/INST] <|im_start|> <|im_end|>".split()
TEMPLATES = {
    "llama3": """{{- bos_token }}
{%- set ns = namespace(system="Today is in " + strftime_now("%Y") + ".") %}
{%- for m in messages %}
    {%- if m.role != "system" %}{% continue %}{% endif %}
    {%- set ns.system = m.content | tojson %}
{%- endfor %}
{{- "<|head|>system<|body|>\\n\\n" + ns.system + "<|eot|>" }}
{%- for m in messages if m.role != "system" %}
    {{- "<|head|>" + m.role + "<|body|>\\n\\n" + m.content | trim + "<|eot|>" }}
{%- endfor %}
{%- if add_generation_prompt %}{{ "<|head|>assistant<|body|>\\n\\n" }}{% endif %}""",
    # The system message moves to the last question, so a talk is not the start of a longer one.
    "mistral": """{%- set system = messages[0].content if messages[0].role == "system" else "" %}
{%- set turns = messages[1:] if system else messages %}
{{- bos_token }}
{%- for m in turns %}
    {%- if (m.role == "user") != (loop.index is odd) %}{{ raise_exception("Take turns.") }}{% endif %}
    {%- if m.role == "user" %}
        {{- "[INST] " + (system + "\\n\\n" if system and loop.revindex <= 2 else "") + m.content + "[/INST]" }}
    {%- else %}{{ " " + m.content + eos_token }}{% endif %}
{%- endfor %}""",
    "qwen": """{% for m in messages %}
    {% if m.role == "assistant" %}
<|im_start|>assistant
{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}

    {% else %}
<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
    {% endif %}
{% endfor %}
{% if add_generation_prompt and not tools %}
<|im_start|>assistant
{% endif %}""",
}  # fmt: skip
TALK = [
    {"role": "system", "content": "Be <brief> é."},
    {"role": "user", "content": " Why  the 羊驼? "},
    {"role": "assistant", "content": "The first reply."},
    {"role": "user", "content": "And\nthen?"},
    {"role": "assistant", "content": "Another."},
]


def chat_tokenizer(style="qwen", in_its_own_file=True):
    backend = tokenizers.Tokenizer(models.BPE(byte_fallback=style == "mistral"))
    if style == "mistral":
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        backend.decoder = decoders.Metaspace(prepend_scheme="first", split=False)
        alphabet = [*map(chr, range(33, 127)), *"\né羊驼"]
    else:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    size = len(alphabet) + 40
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=alphabet, special_tokens=MARKERS, show_progress=False
    )
    backend.train_from_iterator([message["content"] for message in TALK], trainer)
    settings = {"bos_token": "<s>", "eos_token": {"__type": "AddedToken", "content": "</s>"}}
    if in_its_own_file:
        return Tokenizer(backend, settings, TEMPLATES[style].encode())
    return Tokenizer(backend, settings | {"chat_template": TEMPLATES[style]})


def save_chat_model(folder, **changes):
    tokenizer = chat_tokenizer()
    le.save_model(small_model(vocab_size=tokenizer.vocab_size, **changes), folder, tokenizer)
    return folder
