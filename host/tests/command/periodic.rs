//! `--box` and `--cutoff`, in `pairs` and `distances`.

use crate::Folder;
use crate::cloud::{BOX, OPEN, assert_close, cloud, csv, distance, numbers, pairs};

#[test]
fn a_sum_is_over_the_nearest_images_within_the_cutoff() {
    let points = cloud(150, 1);
    let folder = Folder::with(&[("c.csv", &csv(&points))]);
    for (options, sides, cutoff) in [
        ("--box 4,5,6", BOX, f64::INFINITY),
        ("--box 4,5,6 --cutoff 2", BOX, 2.0),
        ("--box 5 --cutoff 1.25", [5.0; 3], 1.25),
        ("--box 4,inf,6 --cutoff 2", [4.0, f64::INFINITY, 6.0], 2.0),
        ("--cutoff 3", OPEN, 3.0),
    ] {
        let all = pairs(150).map(|(i, j)| distance(points[i], points[j], sides));
        let kept = Vec::from_iter(all.filter(|&r| r < cutoff));
        for term in ["distance", "sqrt(r2)"] {
            let report = folder.json(&format!("c.csv --term {term} {options}"));
            assert_eq!(report["pairs"], kept.len(), "{options}");
            assert_close(&[report["sum"].as_f64().unwrap()], &[kept.iter().sum()]);
        }
    }
}

#[test]
fn a_pair_at_the_cutoff_is_left_out() {
    let run = Folder::with(&[]).pairs("p.csv --term distance --cutoff 10 --reduce count,max");
    assert_eq!(run.out, "count 1\nmax 5\n");
}

#[test]
fn distances_are_to_the_nearest_image() {
    let points = cloud(40, 2);
    let folder = Folder::with(&[("c.csv", &csv(&points))]);
    let expected = Vec::from_iter(pairs(40).map(|(i, j)| distance(points[i], points[j], BOX)));
    for metric in ["euclidean", "r"] {
        let run = folder.on_cpu(&format!("distances c.csv --box 4,5,6 --metric {metric}"));
        assert_eq!(numbers(&run.out).concat(), expected);
    }
    let run = folder.on_cpu("distances p.csv --box 10 --metric cityblock --square");
    assert_eq!(run.out, "0,7,3\n7,0,6\n3,6,0\n");
}

#[test]
fn mistakes_name_the_option() {
    let folder = Folder::with(&[]);
    let bad_boxes = [
        "--box 0",
        "--box -1",
        "--box 1,nan",
        "--box 3x3",
        "--box 1 --box 2",
    ];
    for job in [
        "pairs p.csv --term distance",
        "distances p.csv",
        "histogram p.csv --bins 1 --range 0:1",
        "neighbors p.csv --nearest 1",
    ] {
        folder.assert_refuses(job, 2, &bad_boxes.map(|line| (line, "--box")));
        folder.assert_refuses(job, 1, &[("--box 5,5,5", "--box has 3 sides")]);
    }
    folder.assert_refuses(
        "distances p.csv",
        2,
        &[("--box 5 --metric cosine", "--box")],
    );
    folder.assert_refuses(
        "pairs p.csv --term 1/r",
        2,
        &[
            ("--cutoff 0", "--cutoff"),
            ("--cutoff -1", "--cutoff"),
            ("--cutoff nan", "--cutoff"),
            ("--box 10,4 --cutoff 1e9", "--cutoff"),
            ("--box 4,4,4,4 --cutoff 2.5", "half the box"),
        ],
    );
}
