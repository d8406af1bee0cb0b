"""The diagrams of chapters 1 to 7. Each function's name is its file's name."""

import math

from svg import Drawing

from llama_edu.course.figures.style import BAD, GREY, INK, MAIN, OTHER, SKY, K, Q, V


def architecture() -> Drawing:
    d = Drawing(450, "A Llama from text to next token, with one block opened up")
    d.chain(
        85, 58,
        (70, 100, "tokenizer", GREY), (215, 120, "embedding", GREY),
        (400, 170, "N blocks,\none after another", MAIN), (580, 110, "final\nRMSNorm", GREY),
        (730, 110, "output\nprojection", GREY), (885, 110, "pick the\nnext token", GREY),
    )  # fmt: skip
    d.arrow((885, 56), (885, 26), (215, 26), (215, 56))
    d.text(550, 14, "append it, and go round again", size=15)
    d.arrow((70, 34), (70, 56))
    d.text(70, 22, "text")
    for x, shape in (
        (137, "ids\n[seq]"),
        (270, "vectors\n[seq, dim]"),
        (540, "vectors\n[seq, dim]"),
    ):
        d.note(x, 140, shape)
    d.note(808, 140, "logits\n[seq, vocab]")
    d.line((370, 114), (300, 190), dashed=True)
    d.line((430, 114), (500, 190), dashed=True)
    d.box(480, 315, 930, 250, colour=MAIN, fill=0.03)
    d.title(30, 212, "One block")
    d.arrow((30, 262), (514, 262), colour=MAIN, width=5)
    d.arrow((546, 262), (854, 262), colour=MAIN, width=5)
    d.arrow((886, 262), (935, 262), colour=MAIN, width=5)
    d.note(290, 243, "the residual stream: skip connection 1")
    d.note(715, 243, "skip connection 2")
    for start, plus in ((105, 530), (625, 870)):
        d.arrow((start, 262), (start, 335))
        d.circle(plus, 262, "+")
    d.box(105, 360, 100, 50, "RMSNorm")
    d.box(335, 360, 310, 130, colour=SKY)
    d.text(335, 311, "attention: tokens read each other", bold=True)
    for y, name, colour in ((342, "Q", Q), (372, "K", K), (402, "V", V)):
        d.box(220, y, 44, 24, name, colour, fill=0.35)
        d.arrow((242, y), (385 if name == "V" else 275, y), colour=colour)
    d.box(312, 357, 74, 54, "RoPE")
    d.arrow((349, 342), (385, 342), colour=Q)
    d.arrow((349, 372), (385, 372), colour=K)
    d.box(430, 372, 90, 84, "score\nand mix")
    d.arrow((155, 360), (180, 360))
    d.arrow((490, 360), (530, 360), (530, 278))
    d.box(625, 360, 100, 50, "RMSNorm")
    d.box(772, 360, 144, 90, "feed-forward:\neach token\nby itself", OTHER)
    d.arrow((675, 360), (700, 360))
    d.arrow((844, 360), (870, 360), (870, 278))
    return d


def two_norms() -> Drawing:
    d = Drawing(310, "LayerNorm's four steps, and the two that RMSNorm keeps")
    for y, name in ((85, "LayerNorm"), (235, "RMSNorm")):
        d.title(20, y - 55, name)
        d.arrow((875, y), (940, y))
    d.chain(
        85, 58,
        (60, 80, "x", GREY), (235, 150, "subtract\nthe mean", BAD),
        (455, 170, "divide by the RMS\nof what is left", MAIN),
        (660, 130, "multiply by\na gain", MAIN), (825, 100, "add\na bias", BAD),
    )  # fmt: skip
    d.chain(
        235, 58,
        (60, 80, "x", GREY), (455, 170, "divide by the RMS", MAIN),
        (660, 130, "multiply by\na gain", MAIN),
    )  # fmt: skip
    d.line((725, 235), (875, 235))
    x = [3, 1, -1, 5]
    centred = [value - sum(x) / len(x) for value in x]

    def show(values: list[float] | list[int], divide: bool = False) -> str:
        size = math.sqrt(sum(v * v for v in values) / len(values)) if divide else 1
        return ", ".join(f"{round(v / size, 2):g}".replace("-", "−") for v in values)

    d.note(235, 135, show(centred))
    for y, values in ((135, centred), (285, list(map(float, x)))):
        d.note(60, y, show(x))
        d.note(455, y, show(values, divide=True))
        d.note(660, y, "learned")
    d.note(825, 135, "learned")
    return d


def rotation() -> Drawing:
    d = Drawing(400, "RoPE cuts a head into pairs and turns each pair at its own speed")
    rows = (
        (62, "one head's\nquery"),
        (195, "each pair is\nan arrow"),
        (345, "the query at\nposition 5"),
    )
    for y, words in rows:
        d.text(20, y, words, anchor="start", bold=True)
    for pair, (start, speed) in enumerate(((0.3, 1), (2.2, 0.1), (-0.6, 0.01), (1.0, 0.001))):
        x = 245 + 200 * pair
        d.note(x, 24, f"pair {pair}: {speed:g} rad per token")
        d.circle(x, 195, radius=62)
        for y, angle, colour, fill in ((62, start, GREY, 0.16), (345, start + 5 * speed, Q, 0.25)):
            for offset, value in ((-36, math.cos(angle)), (36, math.sin(angle))):
                d.box(x + offset, y, 70, 36, f"{value:.2f}".replace("-", "−"), colour, fill)
            d.arrow(
                (x, 195),
                (x + 60 * math.cos(angle), 195 - 60 * math.sin(angle)),
                colour=colour,
                width=3,
            )
        sweep = [start + 5 * speed * step / 40 for step in range(41)]
        d.line(*[(x + 26 * math.cos(a), 195 - 26 * math.sin(a)) for a in sweep], colour=Q)
        d.arrow((x, 84), (x, 128))
        d.text(x, 276, f"turn by 5 × {speed:g}", colour=Q)
        d.arrow((x, 290), (x, 323))
    d.note(545, 384, "Keys turn in the same way. Values do not turn.")
    return d


def grouped_attention() -> Drawing:
    d = Drawing(490, "One attention head, and three ways to share keys and values among heads")
    d.title(20, 24, "One head")
    d.box(55, 140, 70, 44, "x")
    for y, words, colour in (
        (70, "Q: what I look for", Q),
        (140, "K: what I am", K),
        (210, "V: what I offer", V),
    ):
        d.arrow((90, 140), (110, 140), (110, y), (140, y))
        d.box(220, y, 160, 44, words, colour, fill=0.3)
    d.arrow((300, 70), (340, 70), (340, 92), (370, 92), colour=Q)
    d.arrow((300, 140), (340, 140), (340, 118), (370, 118), colour=K)
    d.chain(
        105,
        64,
        (435, 130, "score every\npair: q · k / √d", GREY),
        (590, 110, "hide the\nfuture", GREY),
        (735, 110, "softmax", GREY),
    )
    d.arrow((790, 105), (865, 105), (865, 180))
    d.note(870, 88, "weights")
    d.arrow((300, 210), (795, 210), colour=V)
    d.box(865, 210, 140, 60, "weighted sum\nof the values")
    d.title(20, 280, "Many heads")
    kinds = (("MHA: one K and V each", 6), ("GQA: one for each group", 2), ("MQA: one for all", 1))
    for index, (words, kv_heads) in enumerate(kinds):
        left = 30 + 315 * index
        d.text(left + 135, 468, words)
        for head in range(6):
            x, kv_x = left + 45 * (head + 0.5), left + 270 * (head * kv_heads // 6 + 0.5) / kv_heads
            d.box(x, 322, 34, 30, "Q", Q, fill=0.3)
            d.line((x, 337), (kv_x, 380))
        for head in range(kv_heads):
            for y, name, colour in ((395, "K", K), (429, "V", V)):
                d.box(left + 270 * (head + 0.5) / kv_heads, y, 34, 30, name, colour, fill=0.3)
    return d


def reshapes() -> Drawing:
    d = Drawing(430, "Splitting heads takes a view and then a transpose")

    def grid(x: float, y: float, rows: list[list[int]]) -> None:
        for r, row in enumerate(rows):
            for c, number in enumerate(row):
                colour = MAIN if number % 4 < 2 else BAD
                d.box(x + 40 * c, y + 34 * r, 37, 31, str(number), colour, fill=0.2)

    tokens = [[4 * token + channel for channel in range(4)] for token in range(3)]
    for x, shape in ((150, "heads × head_dim]"), (482, "heads, head_dim]")):
        d.text(x, 26, f"[seq, {shape}", bold=True)
    d.text(820, 26, "[heads, seq, head_dim]", bold=True)
    grid(105, 110, tokens)
    for token, row in enumerate(tokens):
        d.note(45, 110 + 34 * token, f"token {token}")
        for head in range(2):
            grid(415 + 96 * head, 98 + 46 * token, [row[2 * head : 2 * head + 2]])
    for head, colour in enumerate((MAIN, BAD)):
        for x in (125 + 80 * head, 435 + 96 * head):
            d.text(x, 68, f"head {head}", colour=colour)
        grid(790, 66 + 116 * head, [row[2 * head : 2 * head + 2] for row in tokens])
        d.text(895, 100 + 116 * head, f"head {head}", colour=colour)
    for left, there, back in ((265, "view", "reshape"), (605, "transpose", "transpose")):
        d.arrow((left, 130), (left + 112, 130), colour=INK)
        d.text(left + 56, 112, there, bold=True)
        d.arrow((left + 112, 160), (left, 160))
        d.note(left + 56, 178, back)
    d.line((20, 285), (940, 285), dashed=True)
    d.text(
        20, 335, "The bug: one view, straight to\n[heads, seq, head_dim]", anchor="start", bold=True
    )
    d.note(20, 390, "The shape is right, and no error is raised.", anchor="start")
    for head in range(2):
        grid(
            415 + 190 * head,
            320,
            [[6 * head + 2 * row, 6 * head + 2 * row + 1] for row in range(3)],
        )
        d.note(520 + 190 * head, 354, f"“head {head}”")
    d.text(860, 354, "Each has pieces\nof both heads.")
    return d


def swiglu() -> Drawing:
    d = Drawing(380, "The classic feed-forward network, and SwiGLU with its gate")
    d.title(20, 26, "Classic: two matrices")
    d.chain(
        85,
        50,
        (60, 70, "x", GREY),
        (250, 150, "up", OTHER),
        (450, 110, "ReLU", GREY),
        (790, 150, "down", OTHER),
    )
    d.note(650, 68, "4 × dim neurons")
    d.title(20, 165, "SwiGLU: three matrices")
    d.box(60, 275, 70, 50, "x")
    d.chain(225, 50, (250, 150, "gate", OTHER), (450, 110, "SiLU", GREY))
    d.box(250, 325, 150, 50, "up", OTHER)
    for y in (225, 325):
        d.arrow((95, 275), (130, 275), (130, y), (175, y))
    d.arrow((505, 225), (620, 225), (620, 259))
    d.arrow((325, 325), (620, 325), (620, 291))
    d.note(600, 206, "how far to open")
    d.note(480, 344, "what passes through")
    d.circle(620, 275, "×")
    d.arrow((636, 275), (715, 275))
    d.note(735, 332, "about 8/3 × dim neurons", anchor="start")
    d.box(790, 275, 150, 50, "down", OTHER)
    for y in (85, 275):
        d.arrow((865, y), (935, y))
        d.note(900, y - 17, "dim")
    return d


def pre_and_post_norm() -> Drawing:
    d = Drawing(
        400, "Pre-norm leaves the residual stream untouched; post-norm rescales it twice a block"
    )
    d.title(20, 24, "Pre-norm (Llama): nothing stands in the stream's way")
    d.title(20, 224, "Post-norm (2017): the stream passes through every norm")
    stream = {"colour": MAIN, "width": 5}
    for left, name, colour, label in ((60, "attention", SKY, "x"), (500, "FFN", OTHER, "h")):
        for y, is_pre in ((75, True), (280, False)):
            plus = left + (380 if is_pre else 250)
            d.text(left + 10, y - 20, label, size=18, bold=True)
            d.arrow((left - 44, y), (plus - 16, y), **stream)  # type: ignore[arg-type]
            d.circle(plus, y, "+")
            d.arrow((left + 10, y), (left + 10, y + 75), (left + 55, y + 75))
            if is_pre:
                d.chain(
                    y + 75, 48, (left + 105, 100, "norm", GREY), (left + 265, 140, name, colour)
                )
                d.arrow((left + 335, y + 75), (plus, y + 75), (plus, y + 16))
            else:
                d.box(left + 125, y + 75, 140, 48, name, colour)
                d.arrow((left + 195, y + 75), (plus, y + 75), (plus, y + 16))
                d.arrow((plus + 16, y), (left + 296, y), **stream)  # type: ignore[arg-type]
                d.box(left + 346, y, 100, 48, "norm", BAD)
    for y in (75, 280):
        d.arrow((896, y), (948, y), colour=MAIN, width=5)
        d.text(925, y - 22, "out", size=18, bold=True)
    return d


def matrices_to_scale() -> Drawing:
    d = Drawing(420, "The seven matrices of one Mistral-7B block, drawn to scale")
    d.title(20, 24, "One block of Mistral-7B, to scale: area is parameters")
    side, x = 88, 30.0
    matrices = [("Q", 1, Q), ("K", 1 / 4, K), ("V", 1 / 4, V), ("O", 1, SKY)]
    for name, ratio, colour in matrices:
        d.box(x + side * ratio / 2, 125, side * ratio, side, name, colour, fill=0.3)
        x += side * ratio + 14
    d.text(30, 64, "attention", anchor="start", bold=True)
    d.note(30, 190, "Q and O: 4096 × 4096 each", anchor="start")
    d.note(30, 212, "K and V: 4096 × 1024 each", anchor="start")
    d.text(400, 64, "feed-forward", anchor="start", bold=True)
    for row, name in enumerate(("gate", "up", "down")):
        d.box(
            400 + side * 1.75,
            125 + 102 * row,
            side * 3.5,
            side,
            f"{name}: 4096 × 14336",
            OTHER,
            0.3,
        )
    d.text(770, 64, "norms", anchor="start", bold=True)
    for x in (780, 800):
        d.line((x, 81), (x, 169), colour=MAIN, width=1)
    d.note(770, 212, "two gains of 4096,\ndrawn far too thick", anchor="start")
    d.text(30, 275, "RoPE", anchor="start", bold=True)
    d.note(30, 300, "nothing to draw: it learns nothing", anchor="start")
    d.note(480, 402, "The model is 32 of these, a final norm, and two tables of 32000 × 4096.")
    return d


DIAGRAMS = [  # with their chapters
    (1, architecture),
    (2, two_norms),
    (3, rotation),
    (4, grouped_attention),
    (4, reshapes),
    (5, swiglu),
    (6, pre_and_post_norm),
    (7, matrices_to_scale),
]
