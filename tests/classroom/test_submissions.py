"""Whose files are whose, in the layouts that teachers download."""

import io
import zipfile

import pytest

import llama_edu as le
from llama_edu.classroom.grading import submissions
from llama_edu.classroom.grading.submissions import open_class


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def read(source):
    with open_class(source, source / "out") as students:
        return {name: read() for name, read in students.items()}


LAYOUTS = {
    "subfolders": (
        ["ada/notebooks/a.ipynb", "ada/.venv/x.py", "ada/llama_edu/x.py", "张伟/b.py", "cy/c.pdf"],
        {"ada": ["notebooks/a.ipynb"], "张伟": ["b.py"], "cy": []},
    ),
    "Canvas": (
        ["doejo_11_901_02_norm.ipynb", "doejo_11_902_my_llama-1.py", "li_LATE_12_903_a.ipynb"],
        {"doejo": ["02_norm.ipynb", "my_llama-1.py"], "li": ["a.ipynb"]},
    ),
    "Moodle, with namesakes": (
        ["王芳_7_assignsubmission_file_/a.ipynb", "王芳_8_assignsubmission_file/a.ipynb"],
        {"王芳 (7)": ["a.ipynb"], "王芳 (8)": ["a.ipynb"]},
    ),
    "Moodle, flat": (
        ["Jo Doe_7_assignsubmission_file_a_1_2_b.ipynb", "Jo Doe_7_assignsubmission_file_c.py"],
        {"Jo Doe": ["a_1_2_b.ipynb", "c.py"]},
    ),
    "loose files": (["ada.ipynb", "bo.py", "list.txt"], {"ada": ["ada.ipynb"], "bo": ["bo.py"]}),
    "wrapped on a Mac": (
        ["week 1/ada/a.py", "week 1/bo/a.py", "__MACOSX/week 1/ada/._a.py", ".DS_Store"],
        {"ada": ["a.py"], "bo": ["a.py"]},
    ),
    "a class of one": (["ada/notebooks/a.py", "ada/images/a.svg"], {"ada": ["notebooks/a.py"]}),
}


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout, packed):
    names, expected = LAYOUTS[layout]
    source = tmp_path / ("class.zip" if packed else "class")
    if packed:
        source.write_bytes(zipped(dict.fromkeys(names, b"x")))
    for name in [] if packed else names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(b"x")
    assert {name: sorted(own.files) for name, own in read(source).items()} == expected


def test_the_later_upload_to_canvas_counts(tmp_path):
    for number in (999, 1000):
        (tmp_path / f"doejo_11_{number}_a.py").write_text(str(number), encoding="utf-8")
    assert read(tmp_path)["doejo"].files == {"a.py": b"1000"}


def test_a_zip_made_on_chinese_windows(tmp_path):
    data = zipped({"AAAA/a.py": b"", "bo/a.py": b""}).replace(b"AAAA", "张伟".encode("gbk"))
    (tmp_path / "class.zip").write_bytes(data)
    assert set(read(tmp_path / "class.zip")) == {"张伟", "bo"}


def test_a_zip_is_bounded_and_names_no_outside_path(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_FILE_BYTES", 10_000)
    monkeypatch.setattr(submissions, "MAX_STUDENT_BYTES", 30_000)
    odd_names = ["../../x.py", "/tmp/y.py", "..\\..\\z.py", "C:\\w.py"]
    files = {
        "paths/work.zip": zipped(dict.fromkeys(odd_names, b"")),
        "bomb/work.zip": zipped({"big.py": bytes(10**6), "fine.py": b""}),
        "many/work.zip": zipped({f"{n}.py": bytes(9000) for n in range(9)}),
        "deep/work.zip": zipped({"again.zip": zipped({"a.py": b""})}),
        "odd/work.zip": zipped({"a.py": b""}, zipfile.ZIP_BZIP2),
        "cut/work.zip": zipped({"a.py": b""})[:30],
    }
    (tmp_path / "class.zip").write_bytes(zipped(files))
    found = read(tmp_path / "class.zip")
    assert sorted(found["paths"].files) == ["C_/w.py", "tmp/y.py"]
    assert list(found["bomb"].files) == ["fine.py"] and len(found["many"].files) == 4
    said = {
        "bomb": "is over",
        "many": "too large",
        "deep": "inside a zip",
        "odd": "oddly",
        "cut": "damaged",
    }
    assert all(words in found[name].notes[0] for name, words in said.items())
    assert [path.name for path in tmp_path.iterdir()] == ["class.zip"]

    monkeypatch.setattr(submissions, "MAX_ZIP_ENTRIES", 3)
    with pytest.raises(le.LlamaEduError, match="over 3 files"):
        read(tmp_path / "class.zip")


def test_a_link_is_not_followed(tmp_path):
    for name in ("ada", "bo"):
        (tmp_path / name).mkdir()
    (tmp_path / "ada" / "a.py").write_bytes(b"right")
    try:
        (tmp_path / "bo" / "a.py").symlink_to(tmp_path / "ada" / "a.py")
    except OSError:
        pytest.skip("this account can't make links")
    assert read(tmp_path)["bo"].files == {}
