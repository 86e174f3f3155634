//! `tuplewise neighbors`.

use serde_json::json;

use crate::cloud::{BOX, OPEN, Point, cloud, csv, difference, distance, pairs};
use crate::{Folder, npy};

const NAMED: (&str, &str) = ("named.csv", "name,x,y\n=a,0,0\n\"b, c\",3,4\nd,9,12\n");

type Measure = fn(Point, Point) -> f64;

const MEASURES: [(&str, Measure); 4] = [
    ("", |a, b| distance(a, b, OPEN)),
    ("--box 4,5,6", |a, b| distance(a, b, BOX)),
    ("--box 4,5,6 --metric minkowski --set p=1", |a, b| {
        difference(a, b, BOX).map(f64::abs).iter().sum()
    }),
    ("--metric -c0_i*c1_j+k --set k=2", |a, b| -a[0] * b[1] + 2.0),
];

#[test]
fn the_nearest_match_a_sorted_list() {
    let (points, others) = (cloud(130, 9), cloud(50, 10));
    let folder = Folder::with(&[("a.csv", &csv(&points)), ("b.csv", &csv(&others))]);
    for (options, measure) in MEASURES {
        for (files, partners) in [("a.csv", &points), ("a.csv b.csv", &others)] {
            let nearest = |(i, &point): (usize, &Point)| {
                let all = (0..partners.len()).filter(|&j| j != i || files != "a.csv");
                let mut all = Vec::from_iter(all.map(|j| (measure(point, partners[j]), j as i64)));
                all.sort_by(|a, b| a.partial_cmp(b).unwrap());
                all.into_iter().take(7)
            };
            let (distances, indices): (Vec<_>, Vec<_>) =
                points.iter().enumerate().flat_map(nearest).unzip();
            let line =
                format!("neighbors {files} --nearest 7 {options} -o i.npy --distances d.npy");
            assert_eq!(folder.report(&line)["shape"], json!([130, 7]));
            assert!(
                folder.read("i.npy") == npy("i8", "(130, 7)", &indices),
                "{line}"
            );
            assert!(
                folder.read("d.npy") == npy("f8", "(130, 7)", &distances),
                "{line}"
            );
        }
    }
}

#[test]
fn pairs_within_a_radius_match_a_plain_loop() {
    let points = cloud(200, 11);
    let folder = Folder::with(&[("a.csv", &csv(&points))]);
    for (options, measure) in MEASURES {
        let all = pairs(200).map(|(i, j)| (measure(points[i], points[j]), [i as i64, j as i64]));
        let (distances, indices): (Vec<_>, Vec<_>) = all.filter(|&(r, _)| r < 1.5).unzip();
        let count = indices.len();
        let line = format!("neighbors a.csv --within 1.5 {options}");
        assert_eq!(folder.report(&line)["shape"], json!([count, 2]));
        folder.on_cpu(&format!("{line} -o i.npy --distances d.npy"));
        assert!(
            folder.read("i.npy") == npy("i8", &format!("({count}, 2)"), &indices),
            "{line}"
        );
        assert!(
            folder.read("d.npy") == npy("f8", &format!("({count},)"), &distances),
            "{line}"
        );
    }
}

#[test]
fn a_formula_reads_named_columns() {
    let folder = Folder::with(&[("balls.csv", "x,size\n0,1\n3,2.5\n9,4\n")]);
    for (options, indices, distances) in [
        (
            "r-size_i-size_j --within -0.25",
            "0,1\n1,2\n",
            "-0.5\n-0.5\n",
        ),
        ("r-size_j --nearest 1", "1\n0\n1\n", "0.5\n2\n3.5\n"),
        ("-size_j --nearest 1", "2\n2\n1\n", "-4\n-4\n-2.5\n"),
    ] {
        let line = format!("neighbors balls.csv --columns x --distances d.csv --metric {options}");
        assert_eq!(folder.on_cpu(&line).out, indices, "{line}");
        assert_eq!(folder.read("d.csv"), distances.as_bytes(), "{line}");
    }
}

#[test]
fn a_formula_that_leaves_f32_is_computed_in_f64() {
    let folder = Folder::with(&[]);
    let points = npy("f4", "(3, 1)", &[0f32, 250.0, 100.0]);
    std::fs::write(folder.0.path().join("far.npy"), points).unwrap();
    for (options, indices) in [
        ("exp(r) --nearest 1", "2\n2\n0\n"),
        ("exp(-r) --within 1e-60", "0,1\n1,2\n"),
    ] {
        let run = folder.on_cpu(&format!("neighbors far.npy --metric {options}"));
        assert!(run.err.contains("computing in f64"), "{}", run.err);
        assert_eq!(run.out, indices, "{options}");
    }
}

#[test]
fn more_pairs_than_the_memory_holds_are_streamed() {
    let folder = Folder::with(&[]);
    folder.on_cpu("neighbors --random 1500x2 --within 2 --memory 4M -o all.npy");
    let all = Vec::from_iter(pairs(1500).map(|(i, j)| [i as i64, j as i64]));
    assert!(folder.read("all.npy") == npy("i8", "(1124250, 2)", &all));
}

#[test]
fn text_has_numbers_or_else_labels() {
    let folder = Folder::with(&[NAMED, ("one.csv", "3,0\n")]);
    for (line, indices, distances) in [
        (
            "p.csv --nearest 2",
            "1,2\n0,2\n1,0\n",
            "5,15\n5,10\n10,15\n",
        ),
        ("- --within 15", "0,1\n1,2\n", "5\n10\n"),
        ("p.csv --within 5", "", ""),
        ("p.csv one.csv --within 5", "0,0\n1,0\n", "3\n4\n"),
        (
            "named.csv --labels name --nearest 1",
            "'=a,\"b, c\"\n\"b, c\",'=a\nd,\"b, c\"\n",
            "'=a,5\n\"b, c\",5\nd,10\n",
        ),
        (
            "named.csv --labels name --within 11",
            "'=a,\"b, c\"\n\"b, c\",d\n",
            "'=a,\"b, c\",5\n\"b, c\",d,10\n",
        ),
    ] {
        let run = folder.on_cpu(&format!("neighbors {line} --distances d.csv"));
        assert_eq!(run.out, indices, "{line}");
        assert_eq!(folder.read("d.csv"), distances.as_bytes(), "{line}");
    }
}

#[test]
fn npy_has_no_labels_and_may_have_no_rows() {
    let folder = Folder::with(&[NAMED]);
    let line = "neighbors named.csv --labels name --precision f32 -o i.npy --distances d.npy";
    folder.on_cpu(&format!("{line} --nearest 1"));
    assert_eq!(folder.read("i.npy"), npy("i8", "(3, 1)", &[1i64, 0, 1]));
    assert_eq!(
        folder.read("d.npy"),
        npy("f4", "(3, 1)", &[5f32, 5.0, 10.0])
    );
    folder.on_cpu(&format!("{line} --within 1"));
    assert_eq!(folder.read("i.npy"), npy::<i64>("i8", "(0, 2)", &[]));
    assert_eq!(folder.read("d.npy"), npy::<f32>("f4", "(0,)", &[]));
}

#[test]
fn a_closed_pipe_still_leaves_all_the_distances() {
    let folder = Folder::with(&[]);
    let line = "neighbors --random 600x2 --within 2 --memory 4M";
    folder.on_cpu(&format!("{line} --distances whole.npy"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = folder.run_into(
        &format!("{line} --distances d.npy --device cpu"),
        writer.into(),
    );
    assert_eq!((run.status, &*run.err), (0, ""));
    assert!(folder.read("d.npy") == folder.read("whole.npy"));
}

#[test]
fn bad_usage_names_the_option() {
    Folder::with(&[]).assert_refuses(
        "neighbors p.csv",
        2,
        &[
            ("", "--nearest"),
            ("--nearest 1 --within 1", "--within"),
            ("--nearest 0", "--nearest"),
            ("--nearest 1025", "--nearest"),
            ("--within -1", "--within"),
            ("--within 3e9 --box 5", "--within"),
            ("--within nan --metric r2/2", "--within"),
            ("--within 1 --metric r2/", "^"),
            ("--within 1 --metric manhattan", "cityblock"),
            ("--within 1 --metric cosine --box 5", "--box"),
            ("--within 1 --set p=3", "no parameter \"p\""),
            ("--within 1 --distances d.xlsx", "--distances"),
            ("--within 1 --distances p.csv", "would replace the input"),
            ("--within 1 --distances d.csv -o ./d.csv", "two results"),
        ],
    );
}

#[test]
fn a_failed_job_writes_neither_file() {
    let folder = Folder::with(&[("nan.csv", "0,0\n1,1\n2,nan\n"), ("kept.csv", "old")]);
    folder.assert_refuses(
        "neighbors -o kept.csv --distances d.npy",
        1,
        &[
            ("p.csv --nearest 3", "3"),
            ("nan.csv --nearest 1", "row 2"),
            ("nan.csv --within 1", "row 2"),
        ],
    );
    assert_eq!(folder.read("kept.csv"), b"old");
}
