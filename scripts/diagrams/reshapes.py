from svg import Drawing

from llama_edu.course.figures.style import BAD, INK, MAIN

CHAPTER = 4


def draw() -> Drawing:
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
