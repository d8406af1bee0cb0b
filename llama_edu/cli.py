"""The `llama-edu` command. See docs/cli.md."""

import argparse
import io
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from tqdm import tqdm

import llama_edu as le
from llama_edu import training
from llama_edu.accounting import report
from llama_edu.checkpoints.config import find_config
from llama_edu.checkpoints.load import DTYPES
from llama_edu.checkpoints.sources import local_path
from llama_edu.errors import require_int
from llama_edu.inference.sampling import Sampler
from llama_edu.parallel.generation import print_completion
from llama_edu.terminal import own_command
from llama_edu.training.best import model_to_use

Options = argparse.Namespace


def params(options: Options) -> None:
    """count a model's parameters, memory and FLOPs from its config alone"""
    config = find_config(options.source)
    name = options.dtype or (config.dtype if config.dtype in DTYPES else "float16")
    notes = [*config.assumptions]
    if config.cannot_run:
        notes.append(
            f"It can't be run here, because {config.cannot_run}. Memory is as if in {name}."
        )
    context = config.args.max_seq_len if options.context is None else options.context
    figures = report.figures(config.args, context, options.batch, DTYPES[name], notes)
    print(json.dumps(figures, indent=2) if options.json else report.as_text(figures))


def generate(options: Options) -> None:
    """continue a prompt, streaming the new text to stdout"""
    sampling = {name: getattr(options, name) for name in ("temperature", "top_k", "top_p")}
    Sampler(**sampling)  # refuse bad settings before any download
    require_int("--max-new-tokens", options.max_new_tokens, minimum=0)
    if not options.prompt:
        raise le.LlamaEduError("The prompt is empty. A model needs some text to continue from.")
    request = sampling | {
        name: getattr(options, name) for name in ("prompt", "max_new_tokens", "seed")
    }
    dtype = DTYPES.get(options.dtype)
    if options.tensor_parallel != 1:
        if options.int8:
            raise le.LlamaEduError("--int8 is for one process. Leave it out, or --tensor-parallel.")
        return print_completion(options.source, options.tensor_parallel, dtype, **request)
    tokenizer, model = le.load_tokenizer(options.source), le.load_model(options.source, dtype=dtype)
    if options.int8 or not options.plain:
        model = le.accelerate(model, options.int8)
    le.complete(model, tokenizer, **request, stream=True)


def train(options: Options) -> None:
    """train a small Llama on a text file"""
    with tqdm(unit="step", delay=1, disable=None) as bar:

        def show(trainer: training.Trainer) -> None:
            done, bar.total = len(trainer.losses), trainer.recipe.steps
            bar.set_postfix(loss=f"{trainer.losses[-1]:.3f}", refresh=False)
            bar.update(done - bar.n)
            if done in trainer.held_out:
                bar.write(f"step {done}: held-out loss {trainer.held_out[done]:.3f}", sys.stderr)

        chosen = {
            n: getattr(options, n) for n in ("steps", "seed", "resume", "gradient_checkpointing")
        }
        try:
            with warnings.catch_warnings():  # not held back: they may be a reason to stop the run
                warnings.showwarning = lambda note, *_: bar.write(_as_note(note), sys.stderr)
                run = training.train_on_file(options.text_file, options.out, show, **chosen)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Add --resume to carry on from the last checkpoint.") from None
    done, baseline = len(run.losses), training.bigram_loss(run.corpus, run.recipe.seq_len)
    print(f"Held-out loss after {done} steps: {run.held_out[done]:.3f} (bigram: {baseline:.3f})")
    model = model_to_use(run, local_path(options.out)).absolute()
    print(f'Try it: {own_command()} generate "{model}" "some opening words"')


def check(options: Options) -> int:
    """check each stage of your my_llama.py; the exit status is 0 only if all of them pass"""
    from llama_edu.course.chapter import prefetch
    from llama_edu.stages import checker

    source = checker.read_source(options.file)
    verdicts = checker.check_source(source, options.file, real_model=prefetch)
    print(checker.as_json(verdicts) if options.json else checker.as_text(verdicts))
    return 0 if all(verdict.status == "passed" for verdict in verdicts) else 1


def init(options: Options) -> None:
    """write the notebooks and their images into a folder, keeping any that you have edited"""
    from llama_edu.classroom.handing_out import hand_out

    print(*hand_out(options.folder, options.restore, options.chapters), sep="\n")


def update(options: Options) -> None:
    """bring a course folder or a clone up to today's course, carrying your work over"""
    from llama_edu.classroom.update import update

    print(*update(options.folder, dry_run=options.dry_run, chapters=options.chapters), sep="\n")


def grade(options: Options) -> None:
    """mark a class's notebooks and my_llama.py files by running them; it is no sandbox"""
    from llama_edu.classroom.grading.run import grade_class

    names = ("chapters", "exercises", "seconds", "memory", "jobs")
    chosen = {name: getattr(options, name) for name in names}
    try:
        print(grade_class(options.submissions, options.out, **chosen))
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Run the same command again to carry on.") from None


def quiz(options: Options) -> None:
    """write a quiz for Moodle and for paper, with its key apart"""
    from llama_edu.classroom.quiz_files import write_quiz

    print(write_quiz(options.out, options.chapters, options.seed, options.versions))


def export(options: Options) -> None:
    """write the course as a web site that needs no network"""
    from llama_edu.classroom.export import export_html

    print(f"Open {export_html(options.folder, explorers=options.explorers)}")


def download(options: Options) -> None:
    """save the course's model in a folder, for a room without internet"""
    from llama_edu.classroom.download import copy_course_model

    copy_course_model(options.folder)
    print(f"Saved. To use it, set LLAMA_EDU_MODEL to {options.folder.resolve()} (or to its copy).")


def doctor(options: Options) -> None:
    """check the installation, and say how to mend it"""
    from llama_edu.classroom.doctor import examine

    findings = examine()
    print(*findings, sep="\n")
    if problems := sum(finding.is_problem for finding in findings):
        raise le.LlamaEduError(
            f"{problems} of these checks found a problem; each has its fix above."
        )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def _version() -> str:
    try:
        return metadata.version("llama-edu")
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="llama-edu", description="A course on how Llama works.")
    parser.add_argument("--version", action="version", version=f"llama-edu {_version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[Options], int | None]) -> Callable[..., Any]:
        one = commands.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        one.set_defaults(run=run)
        return one.add_argument

    switch: dict[str, Any] = {"action": "store_true"}
    count: dict[str, Any] = {"type": int, "metavar": "N"}
    add = command(params)
    add("source", help="a preset, a hub id, a folder or a config file")
    add("--context", **count, help="tokens in the cache (default: the trained length)")
    add("--batch", **count, default=1, help="texts at once (default: 1)")
    add("--dtype", choices=DTYPES, help="default: the config's, else float16")
    add("--json", **switch, help="print JSON")
    add = command(generate)
    add("source", help='a hub id, a folder, or "tiny"')
    add("prompt")
    add("--max-new-tokens", **count, default=64, help="default: 64")
    add("--temperature", type=float, default=0.0, metavar="T", help="default: 0, which is greedy")
    add("--top-k", **count, help="sample from the N likeliest tokens")
    add("--top-p", type=float, metavar="P", help="sample from the likeliest that add up to P")
    add("--seed", **count)
    add("--dtype", choices=DTYPES, help="default: float32 on a CPU, the checkpoint's on a GPU")
    add("--int8", **switch, help="8-bit weights: faster on a CPU, and a little less exact")
    add("--plain", **switch, help="skip the fast path, which briefly holds the weights twice")
    add("--tensor-parallel", **count, default=1, help="split the model over N processes")
    add = command(train)
    add("text_file")
    add("--out", required=True, metavar="FOLDER")
    add("--steps", **count, help="in total (default: 1000, or the resumed run's)")
    add("--seed", **count, help="default: 0")
    add("--resume", **switch, help="carry on with the run in FOLDER")
    add("--gradient-checkpointing", **switch, help="less memory, more time")
    add = command(check)
    add("file", type=Path)
    add("--json", **switch, help="print JSON")
    add = command(init)
    add("folder", type=Path)
    add("--restore", metavar="CHAPTER", help="put back this chapter (say 3), keeping your copy too")
    add("--chapters", metavar="LIST", help="only these, say 1-4 or 1,5-7 (default: all)")
    add = command(update)
    add("folder", type=Path)
    add("--dry-run", **switch, help="only say what would change")
    add("--chapters", metavar="LIST", help="add these to a folder that has only some")
    add = command(grade)
    add("submissions", type=Path, help="a folder or a zip")
    add("--out", type=Path, required=True, metavar="FOLDER")
    add("--chapters", metavar="LIST", help="say 3-4 (default: those that were handed in)")
    add("--exercises", type=Path, metavar="FILE", help="your own exercises, to grade as well")
    add("--seconds", type=float, default=15, metavar="S", help="for one answer (default: 15)")
    add("--memory", type=float, default=2, metavar="GIB", help="for one answer (default: 2)")
    add("--jobs", **count, help="students at once (default: as cores and memory allow)")
    add = command(quiz)
    add("--out", type=Path, required=True, metavar="FOLDER")
    add("--chapters", metavar="LIST", help="say 1-4 (default: all)")
    add("--seed", **count, help="default: a new one, which the key records")
    add("--versions", **count, default=1, help="the same questions with other numbers (default: 1)")
    add = command(export)
    add("folder", type=Path)
    add("--explorers", **switch, help="record the explorers too: needs the model, and some minutes")
    command(download)("folder", type=Path)
    command(doctor)
    return parser


def _as_note(note: object) -> str:
    return f"llama-edu: note: {note}"


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows may default to GBK
    try:
        with warnings.catch_warnings(record=True) as notes:  # held back, so an error stays short
            status = options.run(options)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (NotADirectoryError, FileExistsError) as error:
        said = f"A file is in the way of the folder {error.filename}. Move it, or name another."
        print(f"llama-edu: {said}", file=sys.stderr)
        return 1
    except (le.LlamaEduError, OSError) as error:
        print(f"llama-edu: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"llama-edu: interrupted. {interrupt}".rstrip(), file=sys.stderr)
        return 130
    for note in dict.fromkeys(str(note.message) for note in notes):
        print(_as_note(note), file=sys.stderr)
    return status or 0
