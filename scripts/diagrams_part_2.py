"""The diagrams of chapters 8 to 12. Each function's name is its file's name."""

from svg import Drawing

from llama_edu.course.figures.style import BAD, GREY, MAIN, OTHER, SKY, K, Q, V


def prefill_and_decode() -> Drawing:
    d = Drawing(
        370, "Prefill reads the whole prompt; each decode step reads one token and the cache"
    )
    words = ["Once", "upon", "a", "time", ",", "there"]
    steps = [
        ("Prefill: the whole prompt", 0, 3),
        ("Decode: one token", 3, 4),
        ("Decode again", 4, 5),
    ]
    for index, (title, cached, total) in enumerate(steps):
        left = 20 + 315 * index
        d.title(left, 26, title)
        for slot in range(5):
            x, is_new = left + 28 + 56 * slot, cached <= slot < total
            if is_new:
                d.box(x, 75, 52, 34, words[slot], MAIN, size=15)
                d.arrow((x, 92), (x, 125))
                d.arrow((x, 175), (x, 215), colour=MAIN)
            elif slot < cached:
                d.arrow((x, 215), (x, 175))
            for y, name, colour in ((232, "K", K), (268, "V", V)):
                look = (name, colour, 0.55 if is_new else 0.15) if slot < total else ("", GREY, 0)
                d.box(x, y, 52, 32, *look)
        d.box(left + 140, 150, 276, 50, f"the model, which predicts “{words[total]}”")
        d.note(left + 140, 308, f"reads {cached} from the cache, writes {total - cached}")
    d.note(
        480, 348, "The cache has a K and a V for every token in every layer. The dark ones are new."
    )
    return d


def from_files_to_model() -> Drawing:
    d = Drawing(330, "What each file of a checkpoint becomes")
    for x, title in ((110, "Meta"), (480, "llama_edu"), (850, "Hugging Face")):
        d.text(x, 28, title, size=18, bold=True)
    rows = [
        ("params.json", "ModelArgs", "config.json",
         "fill in what\nis left out", "fill in the\ndefaults"),
        ("consolidated.NN.pth", "the weights", "model.safetensors",
         "join the shards,\nrename", "rename, and reorder\nthe rows of Q and K"),
        ("tokenizer.model", "the tokenizer", "tokenizer.json", "", "as it is"),
    ]  # fmt: skip
    for row, (meta, ours, hf, from_meta, from_hf) in enumerate(rows):
        y = 95 + 92 * row
        d.box(110, y, 190, 50, meta)
        d.box(480, y, 170, 50, ours, MAIN)
        d.box(850, y, 190, 50, hf)
        d.arrow((755, y), (565, y), colour=BAD if row == 1 else GREY)
        d.note(660, y - (26 if "\n" in from_hf else 16), from_hf)
        if from_meta:
            d.arrow((205, y), (395, y))
        d.note(300, y - 26 * bool(from_meta), from_meta or "(not read here)")
    return d


def training_step() -> Drawing:
    d = Drawing(330, "One training step: predict, score, go backwards, update")
    for column, word in enumerate(["Once", "upon", "a", "time", ","]):
        x = 130 + 66 * column
        if column < 4:
            d.box(x, 50, 62, 34, word, MAIN)
        if column:
            d.box(x - 66, 125, 62, 34, word, OTHER)
            d.arrow((x - 66, 67), (x - 66, 108))
    d.text(20, 50, "input", anchor="start", bold=True)
    d.text(20, 125, "answer", anchor="start", bold=True)
    d.note(400, 88, "The text is its own answer key: the same tokens, moved along by one.", "start")
    d.chain(
        215, 64,
        (90, 140, "take a batch\nof windows", GREY),
        (280, 150, "forward: loss is\nmean surprise", MAIN),
        (480, 160, "backward: each\nweight's gradient", MAIN),
        (670, 130, "clip it, if it\nis too long", GREY),
        (860, 160, "AdamW moves\nevery weight", BAD),
    )  # fmt: skip
    d.arrow((860, 247), (860, 290), (90, 290), (90, 247))
    d.note(480, 308, "again, hundreds or millions of times")
    return d


def split_block() -> Drawing:
    d = Drawing(360, "A block on two ranks: each works alone, except for two all-reduces")
    for rank, y in enumerate((125, 255)):
        d.box(480, y, 940, 110, colour=GREY, fill=0.04)
        d.text(22, y - 38, f"rank {rank}", anchor="start", bold=True)
        half = "1st" if rank == 0 else "2nd"
        d.chain(
            y + 8, 60,
            (42, 44, "x", GREY), (150, 116, f"Q, K, V: {half}\nhalf of heads", Q),
            (270, 76, "attend", SKY), (370, 76, "O", SKY),
        )  # fmt: skip
        d.chain(
            y + 8,
            60,
            (625, 150, f"gate, up: {half}\nhalf of neurons", OTHER),
            (775, 90, "down", OTHER),
        )
        for start, end in ((408, 440), (510, 550), (820, 850), (920, 945)):
            d.arrow((start, y + 8), (end, y + 8))
    for x in (475, 885):
        d.box(x, 198, 70, 200, colour="white", fill=1)
        d.box(x, 198, 70, 200, "all-\nreduce\n\n+", BAD, fill=0.22)
    for x, words in ((150, "by column"), (370, "by row"), (625, "by column"), (775, "by row")):
        d.text(x, 45, words, bold=True)
    d.note(
        480,
        336,
        "Every rank holds the whole stream, and does the norms and skip connections for itself.",
    )
    return d


def memory_and_arithmetic() -> Drawing:
    d = Drawing(330, "Every weight crosses from memory once a pass, however many tokens use it")
    rows = [
        ("Decode: each weight is fetched, and used once", 1),
        ("Prefill: fetched once, and used for every token", 12),
    ]
    for index, (title, tokens) in enumerate(rows):
        y = 95 + 160 * index
        d.title(20, y - 68, title)
        d.box(110, y, 180, 84, "memory:\nall the weights", MAIN)
        d.arrow((200, y), (470, y), colour=GREY if index else BAD, width=5)
        d.note(335, y - 24, "bytes per second")
        d.note(335, y + 26, "keeps up easily" if index else "the bottleneck")
        d.box(700, y, 460, 84, colour=BAD if index else GREY, fill=0.05)
        d.note(700, y - 24, "processor: " + ("the bottleneck" if index else "mostly waiting"))
        for slot in range(12):
            d.box(
                502 + 36 * slot,
                y + 14,
                30,
                30,
                colour=SKY if slot < tokens else GREY,
                fill=0.8 * (slot < tokens),
            )
    return d


DIAGRAMS = [  # with their chapters
    (8, prefill_and_decode),
    (9, from_files_to_model),
    (10, training_step),
    (11, split_block),
    (12, memory_and_arithmetic),
]
