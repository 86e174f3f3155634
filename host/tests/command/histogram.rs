//! `tuplewise histogram`.

use std::f64::consts::PI;
use std::fs;

use serde_json::{Value, json};

use crate::cloud::{BOX, assert_close, cloud, csv, distance, numbers, pairs};
use crate::{Folder, npy};

fn floats(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn bins_are_half_open_and_the_last_is_closed() {
    let line: String = (0..23).map(|x| format!("{x}\n")).collect();
    let folder = Folder::with(&[("line.csv", &line)]);
    let counts = Vec::from_iter([0].into_iter().chain((3..=22).rev()).chain([3]));
    for precision in ["f32", "f64"] {
        let options = format!("--bins 22 --range 0:22 --precision {precision}");
        let report = folder.report(&format!("histogram line.csv {options}"));
        assert_eq!(report["counts"], json!(counts));
        assert_eq!(
            floats(&report["edges"]),
            Vec::from_iter((0..23).map(f64::from))
        );
    }
}

#[test]
fn a_box_counts_the_nearest_images() {
    let folder = Folder::with(&[
        ("box.csv", "0.5,1,1\n9.5,1,1\n5.5,1,1\n0.5,1,1\n0.5,9,1\n"),
        ("edges.txt", "0\n0.5\n1.5\n3\n4.5\n6\n"),
    ]);
    assert_eq!(
        folder
            .on_cpu("histogram box.csv --box 10 --edges edges.txt")
            .out,
        "low,high,count\n0,0.5,1\n0.5,1.5,2\n1.5,3,3\n3,4.5,1\n4.5,6,3\n"
    );
}

#[test]
fn logarithmic_bins_have_one_ratio() {
    let report = Folder::with(&[]).report("histogram p.csv --bins 3 --range 2:16 --log");
    assert_close(&floats(&report["edges"]), &[2.0, 4.0, 8.0, 16.0]);
    assert_eq!(report["counts"], json!([0, 1, 2]));
}

#[test]
fn edges_are_read_as_people_save_them() {
    for text in [
        "1\n7.5\n20\n",
        "1,7.5,20",
        "1 7.5 20\n",
        "1;7,5;20\r\n",
        "edge\n1\n7.5\n20\n",
        "\u{feff}\"r (Mpc)\"\r\n1\r\n7.5\r\n20\r\n",
        "# edges\n1.000000e+00\n7.500000e+00\n2.000000e+01\n",
        "a,b,c\n1,7.5,20\n",
        "edges\n1,7.5,20\n",
        "edges,1,7.5,20\n",
        ",edge\n0,1.0\n1,7.5\n2,20.0\n",
        "1 7.5\n7.5 20\n",
        "low,high,count\n1,7.5,8\n7.5,20,9\n",
    ] {
        let run = Folder::with(&[("e.csv", text)]).on_cpu("histogram p.csv --edges e.csv");
        assert_eq!(run.out, "low,high,count\n1,7.5,1\n7.5,20,2\n", "{text}");
    }
    let folder = Folder::with(&[("one.csv", "low,high,count\n0,6,9\n")]);
    let edges = npy("f8", "(3,)", &[0.0, 6.0, f64::INFINITY]);
    fs::write(folder.0.path().join("e.npy"), edges).unwrap();
    let report = folder.report("histogram p.csv --edges e.npy");
    assert_eq!(report["edges"], json!([0.0, 6.0, "inf"]));
    assert_eq!(report["counts"], json!([1, 2]));
    assert_eq!(
        folder.report("histogram p.csv --edges one.csv")["counts"],
        json!([1])
    );
    let row = npy("f8", "(1, 3)", &[0.0, 6.0, 9.0]);
    fs::write(folder.0.path().join("row.npy"), row).unwrap();
    let run = folder.on_cpu("histogram p.csv --edges row.npy");
    assert!(run.err.contains("is read as 3 edges"), "{}", run.err);
}

#[test]
fn counts_weights_and_g_match_a_plain_loop() {
    let (points, others) = (cloud(160, 7), cloud(45, 8));
    let weight = |row: usize| 0.25 + (row % 7) as f64;
    let weights = |count| String::from_iter((0..count).map(|row| format!("{}\n", weight(row))));
    let folder = Folder::with(&[
        ("a.csv", &csv(&points)),
        ("b.csv", &csv(&others)),
        ("wa.txt", &weights(160)),
        ("wb.txt", &weights(45)),
    ]);
    let between = (0..160).flat_map(|i| (0..45).map(move |j| (i, j)));
    for (input, partners, all) in [
        ("a.csv", &points, Vec::from_iter(pairs(160))),
        (
            "a.csv b.csv --other-weights wb.txt",
            &others,
            between.collect(),
        ),
    ] {
        let (mut counts, mut sums, mut total) = ([0.0; 4], [0.0; 4], 0.0);
        for (i, j) in all {
            let r = distance(points[i], partners[j], BOX);
            total += weight(i) * weight(j);
            if r <= 2.0 {
                let bin = ((2.0 * r) as usize).min(3);
                counts[bin] += 1.0;
                sums[bin] += weight(i) * weight(j);
            }
        }
        let edge = |bin: usize| bin as f64 / 2.0;
        let shell = |bin| 4.0 / 3.0 * PI * (edge(bin + 1).powi(3) - edge(bin).powi(3));
        let g = [0, 1, 2, 3].map(|bin| sums[bin] / (total * shell(bin) / 120.0));

        let line =
            format!("histogram {input} --weights wa.txt --box 4,5,6 --bins 4 --range 0:2 --rdf");
        let run = folder.on_cpu(&line);
        let rows = numbers(run.out.strip_prefix("low,high,count,weight,g\n").unwrap());
        let row = |bin| [edge(bin), edge(bin + 1), counts[bin], sums[bin], g[bin]];
        assert_close(&rows.concat(), &[0, 1, 2, 3].map(row).concat());
        let report = folder.report(&line);
        for (key, expected) in [("counts", counts), ("weights", sums), ("g", g)] {
            assert_close(&floats(&report[key]), &expected);
        }
    }
}

#[test]
fn a_metric_or_a_formula_is_binned() {
    let folder = Folder::with(&[
        ("a.csv", "x,y,q\n1,0,2\n0,1,-1\n-1,0,1\n"),
        ("b.csv", "x,y,q\n1,0,-1\n"),
    ]);
    for (options, counts) in [
        ("--metric cosine --bins 4 --range 0:2", json!([0, 0, 2, 1])),
        (
            "--metric minkowski --set p=1 --bins 3 --range 0:3",
            json!([0, 0, 3]),
        ),
        (
            "--metric chebyshev --box 3 --bins 2 --range 0:3",
            json!([3, 0]),
        ),
        (
            "--metric k*q_i*q_j --set k=2 --bins 4 --range -4:4",
            json!([1, 1, 0, 1]),
        ),
        ("--metric -dot --bins 2 --range -1:1", json!([0, 3])),
        (
            "b.csv --metric q_i-q_j --bins 3 --range 0:3",
            json!([1, 0, 2]),
        ),
        // The first pair's value is NaN.
        ("b.csv --metric r/r --bins 1 --range -9:9", json!([2])),
    ] {
        let report = folder.report(&format!("histogram a.csv {options} --columns x,y"));
        assert_eq!(report["counts"], counts, "{options}");
    }
}

#[test]
fn a_file_gets_the_table_and_json_only_what_was_asked_for() {
    let folder = Folder::with(&[]);
    let mut report = folder.report("histogram p.csv --bins 2 --range 0:20 -o h.npy");
    assert!(report["seconds"].take().is_number());
    assert_eq!(
        report,
        json!({"device": "cpu", "seconds": null, "edges": [0.0, 10.0, 20.0], "counts": [1, 2]})
    );
    let expected = [0f64, 10.0, 1.0, 10.0, 20.0, 2.0];
    assert_eq!(folder.read("h.npy"), npy("f8", "(2, 3)", &expected));
}

#[test]
fn bad_usage_names_the_option() {
    Folder::with(&[("e.csv", "0\n1\n")]).assert_refuses(
        "histogram p.csv",
        2,
        &[
            ("", "--bins"),
            ("--bins 3", "--range"),
            ("--range 0:1", "--bins"),
            ("--bins 0 --range 0:1", "--bins"),
            ("--bins 99999999999 --range 0:1", "--bins"),
            ("--bins 3 --range 1", "--range"),
            ("--bins 3 --range 2:1", "--range"),
            ("--bins 3 --range -1:1", "--range"),
            ("--bins 3 --range 0:1 --log", "--log"),
            ("--edges e.csv --bins 3", "--edges"),
            ("--edges e.csv --log", "--log"),
            ("--edges e.csv -o e.csv", "would replace the input"),
            ("--edges e.csv --rdf", "--box"),
            ("--edges e.csv --rdf --box 1e-9", "--rdf"),
            ("--edges e.csv --rdf --box 4,inf", "--rdf"),
            (
                "--edges e.csv --rdf --box 4 --metric cityblock",
                "Euclidean",
            ),
            ("--edges e.csv --rdf --box 4 --metric 2*r", "Euclidean"),
            ("--edges e.csv --metric cosine --box 4", "--box"),
            ("--edges e.csv --metric cosin", "the nearest name is cosine"),
            ("--edges e.csv --metric cosine --set p=3", "no parameter"),
            ("--bins 3 --range -1:1 --metric cosine", "--range"),
        ],
    );
}

#[test]
fn bad_edges_or_points_are_status_1() {
    let folder = Folder::with(&[
        ("unsorted.txt", "0\n2\n1\n"),
        ("lone.txt", "1\n"),
        ("negative.txt", "-1\n1\n"),
        ("gap.txt", "0 1\n2 3\n"),
        ("typo.txt", "0\n1\n2o\n"),
        ("nan.csv", "0,0\n1,nan\n"),
    ]);
    folder.assert_refuses(
        "histogram -o h.csv",
        1,
        &[
            ("p.csv --edges unsorted.txt", "--edges unsorted.txt: "),
            ("p.csv --edges lone.txt", "--edges lone.txt: "),
            ("p.csv --edges negative.txt", "--edges negative.txt: "),
            ("p.csv --edges gap.txt", "row 1 starts at 2 after 1"),
            ("p.csv --edges typo.txt", "typo.txt: line 3"),
            ("p.csv --edges absent.txt", "absent.txt: "),
            ("nan.csv --bins 1 --range 0:1", "row 1"),
        ],
    );
}

#[test]
fn the_edges_of_a_range_are_its_decimals() {
    let folder = Folder::with(&[("x.csv", "0\n0.3\n")]);
    let run = folder.on_cpu("histogram x.csv --bins 10 --range 0:1");
    assert!(run.out.contains("\n0.2,0.3,0\n0.3,0.4,1\n"), "{run:?}");
    let run = folder.on_cpu("histogram x.csv --bins 3 --range 0.003:3 --log");
    assert_eq!(
        run.out,
        "low,high,count\n0.003,0.03,0\n0.03,0.3,0\n0.3,3,1\n"
    );
}
