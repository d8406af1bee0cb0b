from svg import Drawing

from llama_edu.course.figures.style import GREY, K, Q, V

CHAPTER = 4


def draw() -> Drawing:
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
