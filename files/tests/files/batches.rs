//! Columns and files that give each row a system, and 3-D arrays.

use tuplewise_files::{Error, Options, Systems, read_systems};

use crate::arrays::npy;
use crate::{assert_refused, read, rows, texts};

fn doubles(fortran_order: &str, shape: &str, values: &[f64]) -> Vec<u8> {
    npy("'=f8'", fortran_order, shape, bytemuck::cast_slice(values))
}

fn from_file(bytes: impl AsRef<[u8]>, points: usize) -> Result<Systems, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Ok(read_systems(file.path(), points, &Options::default())?.values)
}

#[test]
fn a_batch_column_is_no_coordinate() {
    let array = doubles("False", "(3, 2)", &[0.5, 7.0, 1.5, 7.0, 2.5, -1.0]);
    for (bytes, column, labels) in [
        (&b"x,mol\n0.5,b\n1.5,b\n2.5,a\n"[..], "mol", ["b", "a"]),
        (b"id,x\n2.1,0.5\n2.1,1.5\n2.10,2.5\n", "id", ["2.1", "2.10"]),
        (b"b 0.5\nb 1.5\na 2.5\n", "0", ["b", "a"]),
        (b"0.5 7\n1.5 7.0\n2.5 1.000e+01\n", "1", ["7", "10"]),
        (&array, "1", ["7", "-1"]),
    ] {
        let contents = read(bytes, &format!("--batch {column}")).unwrap();
        assert_eq!(rows(&contents.values), [[0.5], [1.5], [2.5]]);
        let systems = contents.systems.unwrap();
        assert_eq!(texts(Some(&systems.labels)), labels);
        assert_eq!(systems.sizes, [2, 1]);
    }
    let long = String::from_iter((0..50_000).map(|row| format!("m{},{row}\n", row / 500)));
    assert_eq!(
        read(long, "--batch 0").unwrap().systems.unwrap().sizes,
        [500; 100]
    );
}

#[test]
fn mistakes_in_a_batch_are_named() {
    let text = "mol,x\na,0\nb,1\na,2\n";
    assert_refused(
        text,
        "--batch mol",
        "system \"a\" are not adjacent: it comes again in row 2",
    );
    assert_refused(text, "--batch mol --columns mol,x", "holds the batch");
    assert_refused(text, "--batch mole", "neither a file nor a column");
    assert_refused(text, "--batch mol --transpose", "must come from a file");
}

#[test]
fn a_file_of_labels_can_have_a_header() {
    for bytes in [
        &b"a\nb\nb\n"[..],
        b"mol\na\nb\nb\n",
        b"batch\n5\n0\n0\n",
        b",batch\n0,a\n1,b\n2,b\n",
        b"5 0 0\n",
        &doubles("False", "(3,)", &[5.0, 0.0, 0.0]),
    ] {
        assert_eq!(from_file(bytes, 3).unwrap().sizes, [1, 2], "{bytes:?}");
    }
    for bytes in [b"a\nb\n".to_vec(), doubles("False", "(4,)", &[0.0; 4])] {
        let error = from_file(bytes, 3).unwrap_err().to_string();
        assert!(
            error.contains("3 points need one column of as many labels"),
            "{error}"
        );
    }
}

#[test]
fn the_layers_of_an_array_are_frames() {
    // The value at [layer, row, column] has those as its digits.
    let by_rows = [0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121].map(f64::from);
    let by_layers = [0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121].map(f64::from);
    for (order, values) in [("False", by_rows), ("True", by_layers)] {
        let contents = read(doubles(order, "(2, 3, 2)", &values), "--batches").unwrap();
        assert_eq!(rows(&contents.values).concat(), by_rows);
        assert_eq!(contents.frames.unwrap().sizes, [3, 3]);
    }
    let empty = read(doubles("True", "(2, 0, 3)", &[]), "--batches").unwrap();
    assert_eq!(empty.frames.unwrap().sizes, [0, 0]);
    for (shape, part) in [
        ("(99999999999, 0, 3)", "no values"),
        ("(2000000, 2000000, 0)", "no values"),
        ("(99999999999, 99999999999, 3)", "truncated"),
        ("(1, 1, 1, 1)", "4 dimensions"),
    ] {
        assert_refused(doubles("False", shape, &[1.0]), "--batches", part);
    }
}
