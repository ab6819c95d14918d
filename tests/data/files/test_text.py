"""Decoding. The sample texts are model-written."""

import gzip

import pytest

from hmltc.core.errors import InputError
from hmltc.core.storage import Location
from hmltc.data.files.text import detect_encoding, text_lines

ENGLISH = "7,We measure how the width of a pulse changes with the power of the pump.\n"


def saved(tmp_path, content):
    (tmp_path / "text").write_bytes(content)
    return Location.of(tmp_path / "text")


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1252", "A naïve estimate from São Paulo"),
        ("cp1252", "It’s “thin” – about 5 µm at 20 °C"),
        ("utf-8", "Erdős in 北京"),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_first_accent_that_comes_late(tmp_path, encoding, line, pack):
    file = saved(tmp_path, pack((ENGLISH * 9000 + line).encode(encoding)))
    assert list(text_lines(file))[-1] == line
    assert detect_encoding(file) == {"cp1252": "windows-1252", "utf-8": "utf-8"}[encoding]


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1251", "Мы измеряем ширину коротких импульсов в волоконном лазере"),
        ("cp1250", "Mierzymy szerokość krótkich impulsów w laserze światłowodowym"),
        ("cp1257", "Ištirtas nitratų kiekis šešiuose šaltiniuose, ir vandens kokybė mažuose tvenkiniuose"),
        ("gbk", "我们测量光纤激光器中短脉冲的宽度"),
        ("shift_jis", "ファイバーレーザーの短いパルスの幅を測定する"),
        ("utf-16-be", "Plain"),
        ("utf-32", "Café"),
    ],
)
def test_other_encodings_are_found(tmp_path, encoding, line):
    lines = ["id,title", f"1,{line}"]
    assert list(text_lines(saved(tmp_path, "\n".join(lines).encode(encoding)))) == lines


@pytest.mark.parametrize("between", [0, 9000])
@pytest.mark.parametrize(
    "line",
    [
        "Café",
        "Évaluation des réseaux d’eau",
        "История железных дорог",
        "Łąki i żubry",
        "我们测量短脉冲的宽度",
    ],
)
def test_a_stray_byte_in_utf8_garbles_nothing(tmp_path, line, between):
    file = saved(
        tmp_path, (f"{line}\n" + ENGLISH * between).encode() + "The miller’s tale\n".encode("cp1252")
    )
    lines = list(text_lines(file))
    assert (lines[0], lines[-1]) == (line, "The miller’s tale")


@pytest.mark.parametrize("ending", ["История".encode("cp1251") + b"\n", "Café".encode()[:-1]])
def test_another_script_or_a_cut_in_utf8_is_refused_with_its_line(tmp_path, ending):
    file = saved(tmp_path, ("Café\n" + ENGLISH * 9000).encode() + ending)
    with pytest.raises(InputError, match=r"line 9002: not valid utf-8 .* --encoding"):
        list(text_lines(file))
