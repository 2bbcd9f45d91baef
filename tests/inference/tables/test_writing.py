import csv
import io

from inference.tables.writing import write_csv


def test_write_csv_escapes_formulas_but_not_numbers():
    stream = io.StringIO(newline="")
    write_csv(stream, ["=head"], [["=1+1", "+1", "-1", "@A1", "\t=1", " =1"], [-6.7, 3, None, 'a,"b"\nc']])
    stream.seek(0)
    assert list(csv.reader(stream)) == [
        ["'=head"],
        ["'=1+1", "'+1", "'-1", "'@A1", "'\t=1", "' =1"],
        ["-6.7", "3", "", 'a,"b"\nc'],
    ]
