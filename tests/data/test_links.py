import numpy as np
import pytest
from helpers import generated, write_lines
from hypothesis import given
from hypothesis import strategies as st

from study.data.links.files import Links, Reading, read_links
from study.metrics import alignment


def written(form, all_links, first, swapped=False):
    lines = []
    for number, links in enumerate(all_links):
        marks = [
            (*((j + first, i + first) if swapped else (i + first, j + first)), (i, j) in links.sure)
            for i, j in sorted(links.possible)
        ]
        if form == "naacl":
            lines += [
                f"{number + 1:04d} {i} {j} {'S' if sure else 'P'} 0.9" for i, j, sure in marks
            ]
        elif form == "rwth":
            lines += [
                f"SENT: {number}",
                *(f"{'S' if sure else 'P'} {i} {j}" for i, j, sure in marks),
                "",
            ]
        else:
            lines.append(" ".join(f"{i}{'-' if sure else form}{j}" for i, j, sure in marks))
    return lines


link_set = st.frozensets(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=6)
some_links = st.lists(
    st.builds(lambda a, b: Links(a, a | b), link_set, link_set), min_size=1, max_size=9
)


@given(
    some_links.filter(lambda found: any(links.possible for links in found)),
    st.sampled_from(["?", "p", "naacl", "rwth"]),
    st.integers(0, 1),
    st.booleans(),
)
def test_any_links_come_back(tmp_path_factory, links, form, first, swapped):
    path = write_lines(
        tmp_path_factory.mktemp("any") / "links", written(form, links, first, swapped)
    )
    assert read_links(path).read_as(Reading(first, swapped), len(links)) == links


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("form", "first"), [("?", 0), ("p", 1), ("naacl", 1), ("rwth", 0)])
def test_index_and_order_are_worked_out_from_lengths(tmp_path, form, first, swapped):
    splits, links = generated()
    file = read_links(write_lines(tmp_path / "links", written(form, links, first, swapped)))
    assert file.work_out(splits["valid"], None, None) == Reading(first, swapped)


def test_a_link_past_the_end_of_its_sentence(cli, tiny, tmp_path):
    lines = (tmp_path / "gold.links").read_text().splitlines()
    lines[6] += " 40-1"
    write_lines(tmp_path / "gold.links", lines)
    reply = cli("plan", tiny())
    assert reply.status == 2
    assert "gold.links:7: the link 40-1 is past the end" in reply.err


def test_aer_worked_by_hand(cli, tmp_path):
    write_lines(tmp_path / "gold", ["0-0 1-1 2?1", "0-1"])
    write_lines(tmp_path / "found", ["0-0 2-1 2-2", "0-1"])
    found = cli("aer", "gold", "found", "--json").json
    assert (found["aer"], found["precision"], found["recall"]) == pytest.approx(
        (2 / 7, 3 / 4, 2 / 3)
    )


def test_a_better_reading_is_pointed_out_and_can_be_chosen(cli, tmp_path):
    links = generated()[1]
    write_lines(tmp_path / "gold", written("naacl", links, 1))
    write_lines(tmp_path / "found", written("?", links, 0, swapped=True))
    reply = cli("aer", "gold", "found", "--json")
    assert reply.json["aer"] > 0.5
    assert "NAACL links, 1-based" in reply.err
    assert "far better, AER 0.000" in reply.err
    assert cli("aer", "gold", "found", "--swap-hypothesis", "--json").json["aer"] == 0


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["0-0", "0-x"], "found:2: '0-x' is not a link"),
        (["0-0"], "for 1 sentences, where 2"),
        ([], "no links"),
    ],
)
def test_bad_link_files(cli, tmp_path, lines, complaint):
    write_lines(tmp_path / "gold", ["0-0", "0-0"])
    write_lines(tmp_path / "found", lines)
    reply = cli("aer", "gold", "found")
    assert (reply.status, complaint in reply.err) == (2, True)


def test_the_published_aer_of_giza(cli, real_data):
    found = cli("aer", real_data / "aer/ro-en.gold", real_data / "aer/ro-en.giza", "--json").json
    assert [round(100 * found[name], 1) for name in ("aer", "precision", "recall")] == [
        28.7,
        82.7,
        62.6,
    ]


def test_a_word_gathers_its_tokens_and_the_end_mark_is_left_out():
    weights = np.array([[0.2, 0.2, 0.3, 0.3], [0, 0, 0.2, 0.8], [0.1, 0, 0.3, 0.6], [0, 0, 0, 1]])
    words = alignment.word_weights(weights, source=[0, 0, 1], target=[0, 1, 1])
    np.testing.assert_allclose(words, [[0.4, 0.3], [0.05, 0.25]])
    assert alignment.best_links(words) == {(0, 0), (1, 1)}


def test_entropy_coverage_and_the_diagonal_worked_by_hand():
    weights = np.array([[0.25, 0.25, 0.0], [0.8, 0.0, 0.0]])
    assert alignment.entropy_and_coverage([weights]) == pytest.approx((np.log(2) / 2, 0.75))
    assert alignment.diagonal_links("a b", "w x y z") == {(0, 0), (0, 1), (1, 2), (1, 3)}


def test_silver_links_are_called_silver(cli, tiny):
    pytest.importorskip("eflomal")
    path = tiny()
    gold = cli("train", path, "--json").json
    silver = cli("train", path, "--set", "data.alignments={aligner: eflomal}", "--json").json
    assert (gold["links_kind"], silver["links_kind"]) == ("gold", "silver")
    assert silver["aer_diagonal"] == pytest.approx(gold["aer_diagonal"], abs=0.15)
    assert silver["train_seconds"] == gold["train_seconds"]
    cli("report", "tiny")
    assert "The links are silver" in (path.parent / "reports/tiny/report.md").read_text()
