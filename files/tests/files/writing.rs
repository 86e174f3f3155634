//! Writing tables.

use std::fs;

use tuplewise_files::{Destination, Shape, TableWriter, Value, Words};

use crate::arrays::npy;

pub fn written<T: Value>(
    name: &str,
    shape: Shape,
    header: &[&str],
    rows: &[(Option<&str>, &[T])],
) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let file = Destination::new(folder.path().join(name)).unwrap();
    let header: Words = header.iter().collect();
    let mut writer = TableWriter::create(
        &file,
        shape,
        Some(&header).filter(|names| !names.is_empty()),
    )
    .unwrap();
    for (label, values) in rows {
        writer.write_row(label.map(str::as_bytes), values).unwrap();
    }
    writer.finish().unwrap();
    fs::read(file.path()).unwrap()
}

#[test]
fn the_ending_chooses_the_format() {
    let table = |name| {
        written(
            name,
            Shape::Table(2, 2),
            &["", "x", "y"],
            &[(Some("a"), &[1i64, -2]), (Some("b"), &[3, 4])],
        )
    };
    assert_eq!(table("t.csv"), b",x,y\na,1,-2\nb,3,4\n");
    assert_eq!(table("t.TSV"), b"\tx\ty\na\t1\t-2\nb\t3\t4\n");
    assert_eq!(
        table("t.npy"),
        npy(
            "'<i8'",
            "False",
            "(2, 2)",
            &[1i64, -2, 3, 4].map(i64::to_le_bytes).concat()
        )
    );
    assert_eq!(
        written("t.npy", Shape::List(1), &[], &[(None, &[0.5f32])]),
        npy("'<f4'", "False", "(1,)", &0.5f32.to_le_bytes())
    );
    assert!(Destination::new("t.xlsx".into()).is_err());
}

#[test]
fn numbers_have_the_fewest_digits() {
    let values = [30.0, 0.1, -0.0, 1e300, 5e-324, f64::NAN, f64::NEG_INFINITY];
    assert_eq!(
        values.map(Value::to_text),
        ["30", "0.1", "-0", "1e+300", "5e-324", "nan", "-inf"]
    );
    assert_eq!(0.1f32.to_text(), "0.1");
}

#[test]
fn text_stays_text() {
    let names = [
        "a,b",
        "say \"hi\"",
        "two\nlines",
        "#1",
        "=1+1",
        "@x",
        "-3",
        "-",
    ];
    assert_eq!(
        String::from_utf8(written::<f64>("t.csv", Shape::Table(0, 8), &names, &[])).unwrap(),
        "\"a,b\",\"say \"\"hi\"\"\",\"two\nlines\",\"#1\",'=1+1,'@x,-3,-\n"
    );
}

#[test]
fn an_unfinished_table_leaves_the_folder_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let file = Destination::new(folder.path().join("t.csv")).unwrap();
    fs::write(file.path(), "old").unwrap();
    let mut writer = TableWriter::create(&file, Shape::List(2), None).unwrap();
    writer.write_row(None, &[1.0]).unwrap();
    assert!(writer.write_row(None, &[1.0, 2.0]).is_err());
    assert!(writer.finish().is_err());
    assert_eq!(fs::read(file.path()).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_permissions_and_the_link_to_it() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (
        folder.path().join("real.csv"),
        folder.path().join("link.csv"),
    );
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    let mut writer =
        TableWriter::create(&Destination::new(link).unwrap(), Shape::List(1), None).unwrap();
    writer.write_row(None, &[7u8]).unwrap();
    writer.finish().unwrap();
    assert_eq!(fs::read(&real).unwrap(), b"7\n");
    assert_eq!(
        fs::metadata(&real).unwrap().permissions().mode() & 0o777,
        0o640
    );
}
