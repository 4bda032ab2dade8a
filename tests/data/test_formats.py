"""What translators and shared tasks hand over, and tables whose columns are unclear."""

import gzip

import openpyxl
import pytest
from helpers import write_lines
from trains import FINNISH, PAIRS, SIDES, SWEDISH, write_objects, write_table

from study.data.links.aligned_words import to_aligners_words, to_our_words
from study.data.links.files import Links
from study.errors import InputError


@pytest.mark.parametrize(
    "header",
    [
        ("svenska", "suomi"),
        ("Schwedisch", "Finnisch"),
        ("swe_Latn", "FIN"),
        ("sv-SE", "fi_FI"),
        ("Swedish (Finland)", "Finnish text"),
        ("caption_sv", "caption_fi"),
        ("Target (Swedish)", "Source (Finnish)"),
    ],
)
def test_headings(read, tmp_path, header):
    write_table(tmp_path / "t.tsv", [header, *zip(SWEDISH, FINNISH, strict=True)])
    assert read("t.tsv") == SIDES


@pytest.mark.parametrize(
    ("heading", "code", "is_read"),
    [
        ("zh-Hant", "zh-TW", True),
        ("Chinese (Traditional)", "zh_TW", True),
        ("Chinese (Simplified)", "zh_TW", False),
        ("cmn", "zh", True),
        ("pt", "pt-BR", True),
        ("Portuguese (Portugal)", "pt-BR", False),
        ("sr-Latn", "sr-Cyrl", False),
        ("Estonian", "sv", False),
    ],
)
def test_varieties(read, tmp_path, heading, code, is_read):
    write_table(tmp_path / "t.tsv", [("fi", heading), *PAIRS])
    if is_read:
        assert read("t.tsv", target=code) == SIDES
    else:
        with pytest.raises(InputError, match=f"no columns for fi and {code}"):
            read("t.tsv", target=code)
        assert read("t.tsv", target=code, columns=[1, 2]) == SIDES


def test_a_sentence_about_a_language_is_no_heading(read, tmp_path):
    write_table(tmp_path / "t.tsv", [("Suomi on kaunis", "Svenska är fint"), *PAIRS])
    assert len(read("t.tsv")[0]) == 13


def test_rows_above_a_header_are_counted_or_asked_about(read, tmp_path, caplog):
    table = [("sv", "fi"), *zip(SWEDISH, FINNISH, strict=True)]
    write_table(tmp_path / "t.tsv", [("Trains", ""), ("Date:", "2024-01-01"), *table])
    assert read("t.tsv") == SIDES
    assert "left out 2 rows above line 3" in caplog.text
    write_table(tmp_path / "t.tsv", [("Made by", "the rail office"), *table])
    with pytest.raises(InputError, match=r"t\.tsv:2 may be the header.*`columns"):
        read("t.tsv")
    assert read("t.tsv", columns=["fi", "sv"]) == SIDES


def test_lists_of_corpora(read, tmp_path):
    for language, lines in (("fi", FINNISH), ("sv", SWEDISH)):
        write_lines(tmp_path / f"a.{language}", lines)
        write_lines(tmp_path / f"{language}.txt", lines)
        write_lines(tmp_path / f"{language}.tsv", (f"{n}\t{s}" for n, s in enumerate(lines)))
    write_table(tmp_path / "t.tsv", PAIRS)
    assert read(["fi.txt", "sv.txt"]) == SIDES
    assert read(["a", "t.tsv"]) == read(["a", "a"]) == [FINNISH * 2, SWEDISH * 2]
    assert read(["t.tsv", {"source": "fi.txt", "target": "a.sv"}, "a"])[1] == SWEDISH * 3
    with pytest.raises(InputError, match="is a table, and the other file is not"):
        read(["t.tsv", "sv.txt"])
    with pytest.raises(InputError, match="cannot tell which"):
        read(["fi.tsv", "sv.tsv"])


def test_lists_in_cells(read, tmp_path):
    write_objects(tmp_path / "t.jsonl", ({"fi": f.split(), "sv": [s]} for f, s in PAIRS))
    assert read("t.jsonl") == read("t.jsonl", is_scored=True) == SIDES
    several = [{"fi": f, "sv": [s, "Ja."][: 1 + (f == FINNISH[1])]} for f, s in PAIRS]
    write_objects(tmp_path / "t.jsonl", several)
    assert read("t.jsonl", is_scored=True) == [*SIDES, [SWEDISH[0], "Ja.", *SWEDISH[2:]]]
    with pytest.raises(InputError, match=r"t\.jsonl:2: sv holds 2 sentences"):
        read("t.jsonl")
    write_objects(tmp_path / "t.jsonl", ({"fi": f, "sv": [{"text": s}]} for f, s in PAIRS))
    with pytest.raises(InputError, match="sv is a list of objects"):
        read("t.jsonl")
    chinese = [
        {"fi": f, "zh": [f"第{n}班火车晚点了。", "火车又晚点了。"]} for n, f in enumerate(FINNISH)
    ]
    write_objects(tmp_path / "t.jsonl", chinese)
    assert len(read("t.jsonl", is_scored=True, target="zh")) == 3


def escaped(text):
    return text.replace("&", "&amp;")


def test_tmx(read, tmp_path):
    marked = '<bpt i="1">&lt;b&gt;</bpt><hi>Juna</hi><ept i="1">&lt;/b&gt;</ept>'
    units = "".join(
        f'<tu><note>n</note><tuv xml:lang="SV-se"><seg>{escaped(s)}</seg></tuv>'
        f'<tuv xml:lang="fi"><seg>{f.replace("Juna", marked)}</seg></tuv></tu>'
        for f, s in PAIRS
    )
    lonely = '<tu><tuv xml:lang="fi"><seg>Yksin</seg></tuv></tu>'
    text = f'<?xml version="1.0" encoding="UTF-16"?><tmx><body>{units}{lonely}</body></tmx>'
    (tmp_path / "m.tmx.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert read("m.tmx.gz") == [[*FINNISH, "Yksin"], [*SWEDISH, ""]]
    assert read("m.tmx.gz", is_scored=True) == SIDES
    (tmp_path / "m.tmx").write_text(text[:300].replace("UTF-16", "UTF-8"))
    with pytest.raises(InputError, match="cannot be read as XML"):
        read("m.tmx")


def segs(lines, first=1):
    return "".join(f'<seg id="{n}"> {escaped(s)} </seg>\n' for n, s in enumerate(lines, first))


def test_the_xml_of_wmt(read, tmp_path, caplog):
    def side(tag, language, lines):
        return f'<{tag} lang="{language}"><p>{segs(lines)}</p></{tag}>'

    other = [line.upper() for line in SWEDISH]
    sides = [("src", "fi", FINNISH), ("ref", "sv", SWEDISH), ("ref", "sv", other)]
    document = "".join(side(*each) for each in [*sides, ("hyp", "sv", FINNISH)])
    suite = side("src", "fi", ["Yksin"])
    (tmp_path / "w.xml").write_text(f"<dataset><doc>{document}</doc><doc>{suite}</doc></dataset>")
    assert read("w.xml", is_scored=True) == [*SIDES, other]
    assert "Left out 1 segment" in caplog.text


def test_sgml_with_two_references_in_another_order_and_iwslt(read, tmp_path):
    def doc(system, name, lines):
        return f'<doc sysid="{system}" docid="{name}">\n<url>x</url>\n{segs(lines)}</doc>\n'

    other = [line.upper() for line in SWEDISH]
    source = doc("ref", "a", FINNISH[:5]) + doc("ref", "b", FINNISH[5:])
    target = "".join(
        doc(system, "b", lines[5:]) + doc(system, "a", lines[:5])
        for system, lines in (("A", SWEDISH), ("B", other))
    )
    (tmp_path / "s.xml").write_text(f'<?xml version="1.0"?>\n<mteval><srcset>{source}</srcset>')
    (tmp_path / "r.sgm").write_text(f"<refset>{target}</refset>".replace("&amp;", "&"))
    assert read(["s.xml", "r.sgm"], is_scored=True) == [*SIDES, other]
    for language, lines in (("fi", FINNISH), ("sv", SWEDISH)):
        tags = ["<url>http://x</url>", "<talkid>1</talkid>", "<title>T</title>"]
        write_lines(tmp_path / f"talks.{language}", [*tags, *lines])
    assert read("talks") == SIDES


def test_xlsx(read, tmp_path, caplog):
    book = openpyxl.Workbook()
    for row in [("Trains",), (), ("No.", "Swedish", "Finnish")]:
        book.active.append(row)
    for n, (finnish, swedish) in enumerate(PAIRS):
        book.active.append((n, swedish.replace(" är", "_x000D_\när"), finnish))
    book.save(tmp_path / "t.xlsx")
    assert read("t.xlsx") == SIDES
    book.create_sheet("Notes").append(("Read this", "before you start"))
    for row in [("fi", "sv"), (2024, "Året")]:
        book["More"].append(row) if "More" in book else book.create_sheet("More").append(row)
    book.save(tmp_path / "t.xlsx")
    assert read("t.xlsx") == [[*FINNISH, "2024"], [*SWEDISH, "Året"]]
    assert "left out the sheet 'Notes'" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.xlf", "<xliff>", "XLIFF"),
        ("a.xml", '<?xml version="1.0"?>\n<xliff version="1.2">', "XLIFF"),
        ("a.po", 'msgid "a"', "gettext"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000", "subtitles"),
        ("a.tar.gz", "", "an archive"),
        ("a.xlsx", "no workbook", "cannot be read as .xlsx"),
    ],
)
def test_other_formats_are_refused_by_name(read, tmp_path, name, text, title):
    (tmp_path / name).write_text(text)
    for files in (name, {"source": name, "target": name}):
        with pytest.raises(InputError, match=f"{title}|is a table"):
            read(files)


def test_a_no_break_space_parts_no_words_for_aligners():
    source, target = "10\u00a0000 \u3000 chats", "10000 cats"
    theirs = frozenset({(0, 0), (2, 1)})
    ours = to_our_words(Links(theirs, theirs), source, target)
    assert (ours.sure, ours.possible - ours.sure) == ({(0, 0), (2, 1)}, {(1, 0)})
    assert to_aligners_words({(0, 0), (1, 0), (2, 1)}, "\u3000 a b c", target) == {
        (1, 0),
        (2, 0),
        (3, 1),
    }


@pytest.mark.parametrize(
    ("tokenizer", "sentence"),
    [("ja-mecab", "猫が静かに寝ている"), ("ko-mecab", "고양이가 조용히 잔다")],
)
@pytest.mark.parametrize("is_named", [True, False])
def test_mecab_is_the_default(cli, tmp_path, monkeypatch, tokenizer, sentence, is_named):
    write_table(tmp_path / "t.tsv", [(f"cat {n}", f"{sentence} {n}") for n in range(40)])
    data = f"{{source: en, target: {tokenizer[:2] if is_named else 'xx'}, train: t.tsv}}"
    (tmp_path / "s.yaml").write_text(f"data: {data}\nbase: {{hidden_size: 8, epochs: 1}}")
    assert f"tok:{tokenizer}" in cli("train", "s.yaml", "--json").json["bleu_signature"]
    monkeypatch.setattr(f"sacrebleu.tokenizers.tokenizer_{tokenizer[:2]}_mecab.MeCab", None)
    refusal = cli("plan", "s.yaml").err
    assert "pip install 'nmt-study[mecab]'" in refusal and "bleu_tokenizer: char" in refusal
    assert cli("plan", "s.yaml", "--no-estimate", "--set=data.bleu_tokenizer=char").status == 0
