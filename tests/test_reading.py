"""Files as users save them."""

import datetime
import gzip

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayescorr as bc

TABLE = noise(6, 4).round(3).set_axis(["NA", "1-Mar", "7157", "TP53|7157"], axis=1)
TABLE.iloc[2, 1] = np.nan
CSV = TABLE.to_csv(index_label="sample")
GENES = TABLE.T.to_csv(sep="\t", header=False).splitlines()
SAMPLES = "\t".join(TABLE.index)


def with_notes(notes):
    return "\n".join(line.replace("\t", f"\t{notes}\t", 1) for line in GENES) + "\n"


TEXTS = {
    "clean": CSV,
    "tabs": TABLE.to_csv(index_label="Sample ID", sep="\t"),
    "decimal commas": TABLE.to_csv(index_label="sample", sep=";", decimal=","),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "blank rows": "\n" + CSV.replace("\ns3", "\n,,,,\n\ns3") + ",,,,\n",
    "title": "Expression, run 2\nExported today,,,,\n\n" + CSV,
    "comment": "# made by a, b, c, d and e\n" + CSV,
    "trailing commas": CSV.replace("\n", ",\n"),
    "spaces after commas": CSV.replace(",", ", "),
    "missing marks": TABLE.to_csv(index_label="sample", na_rep="#N/A"),
    "minus signs": CSV.replace(",-", ",\N{MINUS SIGN}"),
    "genes in rows": TABLE.T.to_csv(index_label="Gene"),
    "write.table": TABLE.T.to_csv(sep=" ", index_label=False, na_rep="NA", quoting=2),
    "GEO": f'!Series_title\t"A, b"\n\n!series_matrix_table_begin\n"ID_REF"\t{SAMPLES}\n'
    + "\n".join(GENES)
    + "\n!series_matrix_table_end\n",
    "GCT 1.2": f"#1.2\n4\t6\nName\tDescription\t{SAMPLES}\n" + with_notes("12"),
    "GCT 1.3": f"#1.3\n4\t6\t2\t1\nid\ta\tb\t{SAMPLES}\ndose\tna\tna"
    + "\t5" * 6
    + "\n"
    + with_notes("1\tx"),
}


def read(tmp_path, text, name="table.txt", **keywords):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return bc.read_table(tmp_path / name, **keywords)


def assert_is_table(frame):
    pd.testing.assert_frame_equal(frame, TABLE, check_names=False)


@pytest.mark.parametrize("form", TEXTS)
def test_every_form_gives_the_same_table(tmp_path, form):
    variables = "rows" if form == "write.table" else None
    assert_is_table(read(tmp_path, TEXTS[form], variables=variables))
    assert_is_table(
        read(tmp_path, gzip.compress(TEXTS[form].encode()), "t.gz", variables=variables)
    )


def test_annotation_columns_never_become_data(tmp_path):
    header = f"# Program:featureCounts v2\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t{SAMPLES}\n"
    with pytest.warns(bc.DataWarning, match="'Chr', 'Start', 'End', 'Strand', 'Length'"):
        assert_is_table(
            read(tmp_path, header + with_notes("1\t5\t90\t+\t85").replace("\t5\t", "\t5;9\t", 1))
        )


def test_excel_parquet_and_h5ad(tmp_path):
    TABLE.to_excel(tmp_path / "t.xlsx", index_label="sample", startrow=2, startcol=1)
    TABLE.rename_axis("sample").to_parquet(tmp_path / "t.parquet")
    TABLE.T.rename_axis("gene").reset_index().to_parquet(tmp_path / "genes.parquet")
    anndata.AnnData(sparse.csr_matrix(TABLE), TABLE[[]], TABLE.T[[]]).write_h5ad(
        tmp_path / "t.h5ad"
    )
    for name in ("t.xlsx", "t.parquet", "genes.parquet", "t.h5ad"):
        assert_is_table(bc.read_table(tmp_path / name))


def test_a_workbook_with_several_tables_asks_which(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        (TABLE * 2).to_excel(book, sheet_name="old", index_label="sample")
        TABLE.to_excel(book, sheet_name="new", index_label="sample")
    with pytest.raises(ValueError, match="'old', 'new'"):
        bc.read_table(tmp_path / "t.xlsx")
    assert_is_table(bc.read_table(tmp_path / "t.xlsx", sheet="new"))


def test_orientation_is_not_guessed(tmp_path):
    with pytest.raises(ValueError, match="ambiguous"):
        read(tmp_path, TABLE.to_csv())
    assert_is_table(read(tmp_path, TABLE.to_csv(), variables="columns"))
    assert read(tmp_path, TABLE.to_csv(index=False)).shape == (6, 4)


def test_a_measurement_in_the_first_column_stays_data(tmp_path):
    assert list(read(tmp_path, "protein,fat\n1.5,2\n3,4\n5,6\n")) == ["protein", "fat"]


def test_repeated_names_are_kept_apart_and_reported(tmp_path):
    with pytest.warns(bc.DataWarning, match="Repeated.*'A'"):
        frame = read(tmp_path, "gene,x,y\nA,1,2\nA (2),3,4\nA,5,6\n")
    assert frame.loc["x"].to_dict() == {"A": 1, "A (2)": 3, "A (3)": 5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace(str(TABLE.iloc[3, 2]), "<LOD"), r"line 5 \('s3'\), column '7157'.*'<LOD'"),
        ('sample,a,b\nx,"1,234",2\ny,5,3\nz,6,4\n', "line 2.*'1,234'"),
        ("sample;a;b\nx;1.234,5;2,1\ny;5,5;3\nz;6;4\n", "line 2.*'1.234,5'"),
        (CSV + "s6,1,2\n", "line 8.*3 cell"),
        (CSV + "s6,1,2,3,4,5\n", "line 8.*6 cell"),
        (CSV + "Total,1,2,3,4\n", "line 8.*summary"),
        (TABLE.to_csv(header=False, index=False), "line 1 holds numbers"),
        ("", "no table"),
        (CSV + "Mean,1,2,3,4\nSD,1,2,3,4\n", "line 8.*summary"),
        ('gene\tnote\tx\ty\nA\t"foo\t1\t2\nB\tb\t3\t4\nC\t"bar\t5\t6\n', "line 2 opens a quot"),
        ("gene,x,y\nA,1,<LOD\nB,2,<LOD\nC,3,4\n", "line 2.*'<LOD'"),
        ("gene;x;y\nA;1.234;987\nB;850;12\nC;33;4\n", "line 2.*thousands"),
        (CSV.replace("NA", "é").encode("latin-1"), "UTF-8"),
        (TEXTS["GCT 1.2"].replace("\n4\t", "\n5\t"), "promises 5 rows"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "t.parquet", "t.dta", "t.sav"])
def test_a_broken_file_is_a_value_error(tmp_path, name):
    with pytest.raises(ValueError, match=name):
        read(tmp_path, b"not what it says", name)


NAMES = st.text("ab1 ,;|\"'-é=", min_size=1, max_size=6).map(lambda name: f"g{name}".strip())


@given(
    st.lists(NAMES, min_size=2, max_size=5, unique=True),
    st.sampled_from([",.", ";,", "\t.", "\t,"]),
    st.integers(0, 9),
)
def test_any_names_survive_a_round_trip(tmp_path_factory, names, marks, seed):
    table = noise(5, len(names), seed).set_axis(names, axis=1)
    text = table.to_csv(index_label="sample", sep=marks[0], decimal=marks[1])
    # Before pandas 3.1, a number that is parsed from text can be off in its last digit.
    exact = not pd.__version__.startswith("3.0.")
    tolerance = {"check_exact": True} if exact else {"rtol": 0, "atol": 1e-15}
    pd.testing.assert_frame_equal(
        read(tmp_path_factory.mktemp("t"), text), table, check_names=False, **tolerance
    )


@pytest.mark.parametrize(
    ("text", "variables", "samples"),
    [
        ('"","gene","x","y"\n"1","A",1.5,2\n"2","B",3,4\n', ["A", "B"], ["x", "y"]),
        (",subject,a,b\n0,101,1.5,2\n1,102,3,4\n", ["a", "b"], ["101", "102"]),
        ("NCBI Gene ID,x,y\n7157,1.5,2\n672,3,4\n", ["7157", "672"], ["x", "y"]),
        ("userID,a,b\n7,1.5,2\n9,3,4\n", ["a", "b"], ["7", "9"]),
        ("a,Subject,b\n1.5,7,2\n3,9,4\n", ["a", "b"], ["7", "9"]),
        ("lipid,b\n7,2\n9,4\n", ["lipid", "b"], ["0", "1"]),
        ("a,b\nN/A,2\nN/A,4\n1,5\n", ["a", "b"], ["0", "1", "2"]),
        ("group,a\nctl,1\nctl,2\npat,3\npat,4\n", ["group", "a"], list("0123")),
        ("batch\ttissue\ns0\tA\tliver\ns1\tB\tlung\n", ["batch", "tissue"], ["s0", "s1"]),
        ("gene\tx\ty\nA\t8,123\t7,004\nB\t0,500\t6,250\n", ["A", "B"], ["x", "y"]),
    ],
)
def test_labels_are_told_from_data(tmp_path, text, variables, samples):
    frame = read(tmp_path, text)
    assert (list(frame.columns), list(frame.index)) == (variables, samples)


def test_statistics_and_tallies_never_become_data(tmp_path):
    text = "gene,start_position,x,y,log2FoldChange,Mean\nA,9,1,2,1,1.5\n__no_feature,0,3,4,0,3.5\n"
    with pytest.warns(bc.DataWarning):
        assert read(tmp_path, text).to_dict() == {"A": {"x": 1, "y": 2}}


def test_excel_dates_and_formulas(tmp_path):
    book = openpyxl.Workbook()
    for row in (["gene", "x", "y"], [datetime.date(2020, 3, 1), 1, 2], ["B", 3, 4], ["C", 5, 6]):
        book.active.append(row)
    book.active["A2"].number_format = "d-mmm"
    book.save(tmp_path / "t.xlsx")
    assert list(bc.read_table(tmp_path / "t.xlsx")) == ["1-Mar", "B", "C"]
    book.active["C3"] = "=B3*2"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"line 3.*'=B3"):
        bc.read_table(tmp_path / "t.xlsx")


@given(
    st.sampled_from([",.", ";,", ";.", "\t,", "|.", " .", ":."]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.sampled_from(["n.d.", "-", -99, "99"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_keywords_read_any_dialect(tmp_path_factory, marks, encoding, code, ending, turned):
    table = TABLE.rename(columns={"1-Mar": "µ g", "7157": str(code)})
    sep, decimal = marks
    text = (table.T if turned else table).to_csv(
        sep=sep, decimal=decimal, na_rep=str(code), lineterminator=ending, index_label="x"
    )
    keywords = {"sep": sep, "decimal": decimal, "encoding": encoding, "missing": code}
    keywords["variables"] = "rows" if turned else "columns"
    frame = read(tmp_path_factory.mktemp("t"), text.encode(encoding), **keywords)
    pd.testing.assert_frame_equal(frame, table)


def expression(seed, counts=False):
    """Sixty genes in rows, and six samples whose names share no pattern."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(6, 2, (60, 1)) + rng.normal(0, 0.4, (60, 6)) + rng.normal(0, 0.4, 6)
    values = rng.poisson(np.exp(levels)) if counts else levels.round(2)
    tissues = ["liver", "lung", "brain", "skin", "gut", "heart"]
    return pd.DataFrame(values, columns=tissues).add_prefix("g", axis=0).rename_axis("gene")


@given(st.integers(0, 999), st.booleans(), st.sampled_from(["size", "share", "score"]))
def test_a_column_unlike_the_samples_stops_the_reader(tmp_path_factory, seed, counts, name):
    folder, table = tmp_path_factory.mktemp("t"), expression(seed, counts)
    assert read(folder, table.to_csv()).shape == (6, 60)
    rng = np.random.default_rng(seed + 1)
    notes = {"size": rng.integers(300, 9000, 60), "share": rng.random(60)}
    notes["score"] = rng.normal(6, 2, 60)
    text = table.assign(**{name: notes[name]}).to_csv()
    with pytest.raises(ValueError, match=rf"values of '{name}' do not.*samples= \(--samples\)"):
        read(folder, text)
    assert list(read(folder, text, samples=list(table)).index) == list(table)
    assert len(read(folder, text, samples=".")) == 7


def test_numbered_samples_are_judged_together(tmp_path):
    table = expression(0, counts=True).set_axis([f"S{k}" for k in range(6)], axis=1)
    table["S5"] //= 1000
    assert len(read(tmp_path, table.to_csv())) == 6
    with pytest.warns(bc.DataWarning, match="'pool' among the samples"):
        assert len(read(tmp_path, table.assign(pool=table["S0"]).to_csv())) == 7


def test_samples_wins_over_every_rule(tmp_path):
    text = "id,Length,Mean,note,S1,S10\nA,1,2,x,3,<1\nB,4,5,y,6,7\n"
    assert list(read(tmp_path, text, samples=["Length", "Mean"]).index) == ["Length", "Mean"]
    assert list(read(tmp_path, text, samples="S1").index) == ["S1"]
    assert list(read(tmp_path, CSV, samples="s[12]").index) == ["s1", "s2"]


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("gene,x,y\nA,1,2\n", {"samples": ["x", "z"]}, "no 'z' among the columns 'x', 'y'"),
        (CSV, {"samples": "("}, "regular expression"),
        (CSV, {"samples": []}, "at least one"),
        (CSV, {"sep": "::"}, "--sep"),
        (CSV, {"encoding": "klingon"}, "no text encoding"),
        (CSV.encode("utf-16"), {}, r"encoding=.*--encoding"),
        (CSV.encode("utf-16-le"), {}, r"encoding=.*--encoding"),
        ("sample,a,b\n,mg/l,years\nx,1.5,2\ny,3,4\n", {}, "line 2 looks like a second header"),
        ("sample,a,b\nx,1.5,n.d.\ny,3,4.5\n", {}, r"missing=\['n.d.'\] \(--missing"),
        ("sample;a;b\nx;1,5;2\ny;3;4\n", {"decimal": "."}, r'decimal="," \(--decimal'),
        ("a,b\n" + "1.5,2\n" * 900 + "3\n", {}, "line 902.*1 cell"),
        (b"a,b\n" + b"1.5,2\n" * 9000 + b"\xe9,1\n", {}, "--encoding"),
        ("a;b\n" + "15;20\n" * 900 + "1.234;5\n", {}, "line 902 may separate thousands"),
        ("x,y,gene\n1,2,A\n3,4,B\n", {}, "'gene'.*ambiguous.*--variables"),
        ("gene,x,y\n,1,2\n,3,4\n", {}, "'gene' should hold the row labels"),
        ("gene,x,y\nA,1,2\nB,2,4\nC,3,6\nSD,1,2\n", {}, "line 5.*summary"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_messages_give_the_cause_and_the_option(tmp_path, text, keywords, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, **keywords)


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("Index,gold\n94.3,1\n105.6,2\n", ["Index", "gold"]),
        ("NO,O3\n36,1\n32,2\n", ["NO", "O3"]),
        ("No,O3,CO\n1,7,3\n2,5,4\n", ["O3", "CO"]),
        ("gene,x,y\nA,7,8\nB,7.5,8.5\nC,8,7\nsd,7,8\n", ["A", "B", "C", "sd"]),
    ],
)
def test_a_name_alone_does_not_cost_a_variable(tmp_path, text, variables):
    assert list(read(tmp_path, text)) == variables


def test_a_sample_sheet_keeps_its_words_and_numbers(tmp_path):
    text = "sample,day,pain,age\n007,Day 1,None,31\n008,Day 2,Mild,\n009,Day 1,n.d.,45\n"
    frame = read(tmp_path, text, variables="columns", missing="n.d.")
    expected = {"day": ["Day 1", "Day 2", "Day 1"], "pain": ["None", "Mild", np.nan]}
    expected["age"] = [31, np.nan, 45]
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected, ["007", "008", "009"]))


def test_bands_are_words_and_labels_may_stand_last(tmp_path):
    frame = read(tmp_path, "sample,age,x\na,<18,1\nb,18-30,2\nc,>30,3\n")
    assert frame["age"].tolist() == ["<18", "18-30", ">30"]
    assert list(read(tmp_path, "x,y,gene\n1,2,A\n3,4,B\n", variables="rows")) == ["A", "B"]


def test_a_late_fault_in_a_long_file_leaves_the_cells_above_it_alone(tmp_path):
    header = ";".join(f"v{k}" for k in range(600)) + "\n"
    frame = read(
        tmp_path, header + ("1,5;" * 599 + "2,5\n") * 2100 + "-;" * 599 + "3\n", missing="-"
    )
    assert frame.iloc[:-1, :-1].eq(1.5).all(axis=None) and frame.iloc[-1].count() == 1
