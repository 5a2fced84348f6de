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


@pytest.mark.parametrize("name", ["t.csv.gz", "t.xlsx", "t.parquet"])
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
    pd.testing.assert_frame_equal(
        read(tmp_path_factory.mktemp("t"), text), table, check_names=False, check_exact=True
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
