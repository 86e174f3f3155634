//! `--batch`, files of frames and 3-D arrays.

use std::fs;

use serde_json::json;

use crate::cloud::{Point, assert_close, cloud, csv};
use crate::lattice::{Image, Lattice, NO_CELL, SKEWED, SLAB, flattened, virial_of_squares};
use crate::{Folder, npy};

const LINES: &str = "m,x\nb,0\nb,3\nb,10\nlone,1\na,2\na,4\n";

fn systems() -> [(Lattice, Vec<Point>); 5] {
    [(SKEWED, 5), (SKEWED, 0), (NO_CELL, 9), (SLAB, 1), (SLAB, 4)]
        .map(|(lattice, count)| (lattice, cloud(count, count as u64)))
}

/// A folder with the systems as frames, and each one's half list in rows of the whole file.
fn frames(radius: f64) -> (Folder, Vec<Vec<Image>>) {
    let (mut text, mut lists, mut start) = (String::new(), Vec::new(), 0);
    for (lattice, points) in systems() {
        text += &lattice.frame(&points);
        let moved = |image: Image| Image {
            i: start + image.i,
            j: start + image.j,
            ..image
        };
        lists.push(
            lattice
                .half(&points, radius)
                .into_iter()
                .map(moved)
                .collect(),
        );
        start += points.len();
    }
    (Folder::with(&[("f.xyz", &text)]), lists)
}

#[test]
fn each_frame_has_its_own_cell_and_totals() {
    let (folder, lists) = frames(4.6);
    let counts = Vec::from_iter(lists.iter().map(Vec::len));
    let sums = Vec::from_iter(
        lists
            .iter()
            .map(|list| list.iter().map(|image| image.r * image.r).sum::<f64>()),
    );
    for term in ["squared-distance", "r2"] {
        let line = format!("f.xyz --term {term} --cutoff 4.6");
        let report = folder.json(&format!("{line} --reduce count,sum"));
        assert_eq!(report["count"], json!(counts));
        assert_eq!(report["pairs"], counts.iter().sum::<usize>());
        assert_close(&flattened(&report["sum"]), &sums);

        let report = folder.json(&format!("{line} --gradient --virial"));
        let virials = Vec::from_iter(lists.iter().flat_map(|list| virial_of_squares(list)));
        assert_close(&flattened(&report["sum"]), &sums);
        assert_close(&flattened(&report["virial"]), &virials);
        assert_eq!(flattened(&report["virial"][4][2]).len(), 3);
    }
    let in_f32 = folder.json("f.xyz --term q_i*r --cutoff 4.6 --reduce count --precision f32");
    assert_eq!(in_f32["count"], json!(counts));
    folder.assert_lists("f.xyz --labels none --within 4.6", &lists.concat());
}

#[test]
fn totals_are_lists_in_every_form() {
    let folder = Folder::with(&[("l.csv", LINES)]);
    let line = "l.csv --batch m --term distance --reduce sum,min,argmax";
    assert_eq!(
        folder.pairs(line).out,
        "sum 20 0 2\nmin 3 null 2\nargmax 0,2 null 4,5\n"
    );
    let report = folder.json(&format!("{line} -o t.csv"));
    assert_eq!(report["systems"], json!(["b", "lone", "a"]));
    assert_eq!(report["min"], json!([3.0, null, 2.0]));
    assert_eq!(report["argmax"], json!([[0, 2], null, [4, 5]]));
    assert_eq!(
        folder.read("t.csv"),
        b"system,sum,min,argmax_i,argmax_j\nb,20,3,0,2\nlone,0,nan,nan,nan\na,2,2,4,5\n"
    );
    folder.pairs("l.csv --batch m --term distance -o t.npy");
    assert_eq!(folder.read("t.npy"), npy("f8", "(3, 1)", &[20.0, 0.0, 2.0]));

    let run = folder.pairs("l.csv --batch m --term distance --per-point --reduce sum,argmin");
    assert_eq!(run.out, "sum,argmin\n13,1\n10,0\n17,1\n0,-1\n2,5\n2,4\n");
    let run = folder.pairs("l.csv --batch m --term squared-distance --gradient --virial -o g.csv");
    assert_eq!(run.out, "sum 158 0 4\nvirial 316 0 8\n");
    let run = folder.pairs("l.csv --batch m --term 1/(r-2)");
    assert!(run.err.contains("is (4, 5), in system \"a\""), "{run:?}");
}

#[test]
fn a_histogram_adds_the_systems_up() {
    let folder = Folder::with(&[("l.csv", LINES)]);
    let report = folder.report("histogram l.csv --batch m --bins 3 --range 0:12");
    assert_eq!(report["counts"], json!([2, 1, 1]));

    // In cubes of sides 1 and 1.25, an atom makes 9 and 3 pairs with its images within 1.5.
    let cube = |side| format!("1\nLattice=\"{side} 0 0 0 {side} 0 0 0 {side}\"\nH 0 0 0\n");
    let folder = Folder::with(&[("f.xyz", &(cube(1.0) + &cube(1.25)))]);
    let report = folder.report("histogram f.xyz --bins 1 --range 0:1.5 --rdf");
    let beyond = |side: f64| 2.0 / 3.0 * std::f64::consts::PI * ((1.5 / side).powi(3) - 1.0);
    assert_eq!(report["counts"], json!([12]));
    assert_close(
        &flattened(&report["g"]),
        &[12.0 / (beyond(1.0) + beyond(1.25))],
    );
}

#[test]
fn a_missing_neighbour_is_minus_one_and_infinitely_far() {
    let folder = Folder::with(&[("l.csv", LINES)]);
    for more in ["", "--metric abs(x_i-x_j) --precision f32"] {
        let run = folder.on_cpu(&format!(
            "neighbors l.csv --batch m --nearest 2 --distances d.csv {more}"
        ));
        assert_eq!(run.out, "1,2\n0,2\n1,0\n-1,-1\n5,-1\n4,-1\n");
        assert_eq!(
            folder.read("d.csv"),
            b"3,10\n3,7\n7,10\ninf,inf\n2,inf\n2,inf\n"
        );
    }
    let run = folder.on_cpu("neighbors l.csv --batch m --labels m --nearest 1");
    assert_eq!(run.out, "b,b\nb,b\nb,b\nlone,-1\na,a\na,a\n");
}

#[test]
fn two_sets_are_matched_by_label() {
    let folder = Folder::with(&[("l.csv", LINES), ("o.csv", "k,x\nnew,0\na,7\nb,1\nb,2\n")]);
    let sets = "l.csv o.csv --batch m --other-batch k";
    let run = folder.pairs(&format!("{sets} --term distance --reduce count,sum"));
    assert_eq!(run.out, "count 6 0 2 0\nsum 23 0 8 0\n");
    assert!(run.err.contains("no pairs for 2 systems"), "{run:?}");
    let run = folder.pairs(&format!("{sets} --term r --precision f32"));
    assert_eq!(run.out, "sum 23 0 8 0\n");
    let run = folder.on_cpu(&format!("neighbors {sets} --nearest 1"));
    assert_eq!(run.out, "2\n3\n3\n-1\n1\n1\n");
}

#[test]
fn frames_keep_their_cells_against_a_column_of_their_numbers() {
    let cube = |side| format!("1\nLattice=\"{side} 0 0 0 {side} 0 0 0 {side}\"\nH 0 0 0\n");
    let folder = Folder::with(&[
        ("f.xyz", &(cube(4) + &cube(5))),
        ("q.csv", "1,3,0,0\n0,3,0,0\n"),
    ]);
    assert_eq!(
        folder.pairs("q.csv f.xyz --batch 0 --term distance").out,
        "sum 2 1\n"
    );
    assert_eq!(
        folder
            .pairs("f.xyz q.csv --other-batch 0 --term distance")
            .out,
        "sum 1 2\n"
    );
}

#[test]
fn arrays_hold_systems_labels_and_cells() {
    let (points, other) = (
        cloud(8, 1),
        Lattice {
            vectors: [[4.0, 0.0, 0.0], [1.0, 3.0, 0.0], [0.0, 0.5, 5.0]],
            ..SKEWED
        },
    );
    let rows = format!("{}\n{}\n", SKEWED.numbers(","), other.numbers(","));
    let folder = Folder::with(&[("c.csv", &csv(&points)), ("cells.csv", &rows)]);
    for (name, bytes) in [
        ("c.npy", npy("f8", "(2, 4, 3)", &points)),
        ("none.npy", npy::<f64>("f8", "(0, 4, 3)", &[])),
        (
            "cells.npy",
            npy("f8", "(2, 3, 3)", &[SKEWED.vectors, other.vectors]),
        ),
        (
            "b.npy",
            npy("i8", "(8,)", &[7_i64, 7, 7, 7, -2, -2, -2, -2]),
        ),
    ] {
        fs::write(folder.0.path().join(name), bytes).unwrap();
    }
    let counts = [
        SKEWED.half(&points[..4], 4.6).len(),
        other.half(&points[4..], 4.6).len(),
    ];
    for input in [
        "c.npy --cell cells.npy",
        "c.csv --batch b.npy --cell cells.csv",
    ] {
        let report = folder.json(&format!(
            "{input} --term distance --cutoff 4.6 --reduce count"
        ));
        assert_eq!(report["count"], json!(counts), "{input}");
    }
    let report = folder.json("--random 8x2 --batch b.npy --term distance --reduce count");
    assert_eq!(report["count"], json!([6, 6]));
    assert_eq!(folder.json("none.npy --term distance")["sum"], json!([]));
}

#[test]
fn other_jobs_read_frames_as_one_table() {
    let (folder, _) = frames(0.0);
    let run = folder.on_cpu("columns f.xyz --by frame --columns q");
    assert_eq!(run.out, "frame,q_sum\n0,15\n2,45\n3,1\n4,10\n");
    assert_eq!(
        folder.on_cpu("unique f.xyz --columns species").out,
        "species\nAr\n"
    );
    assert!(folder.on_cpu("columns f.xyz").out.ends_with("q,71\n"));
}

#[test]
fn mistakes_are_named() {
    let frame = "1\n\nH 0 0 0\n";
    let folder = Folder::with(&[
        ("l.csv", LINES),
        ("b.csv", "0\n1\n0\n"),
        ("two.xyz", &frame.repeat(2)),
        ("three.xyz", &frame.repeat(3)),
        ("one.xyz", frame),
        ("cells.csv", "2,0,0,0,2,0,0,0,2\n3,0,0,0,3,0,0,0,3\n"),
    ]);
    for job in [
        "pairs --term distance",
        "histogram --bins 1 --range 0:1",
        "neighbors --within 1",
    ] {
        #[rustfmt::skip]
        folder.assert_refuses(job, 1, &[
            ("p.csv --batch b.csv", "system \"0\" are not adjacent"),
            ("l.csv --columns x --batch b.csv", "6 points need one column of as many labels"),
            ("l.csv --batch mm", "neither a file nor a column"),
            ("l.csv l.csv --columns x --batch m", "--other-batch"),
            ("one.xyz two.xyz", "the systems of one.xyz to --batch"),
            ("two.xyz three.xyz", "two.xyz has 2 frames, and three.xyz has 3"),
            ("two.xyz --batch species", "a batch of 2 frames already"),
            ("three.xyz --cell cells.csv", "2 cells, for 3 systems"),
        ]);
        #[rustfmt::skip]
        folder.assert_refuses(job, 2, &[
            ("p.csv --batch b.csv -o b.csv", "would replace the input"),
            ("p.csv --other-batch b.csv", "OTHER"),
            ("- --batch -", "only once"),
        ]);
    }
    folder.assert_refuses("distances", 1, &[("two.xyz", "line 4: a second frame")]);
    folder.assert_refuses("distances", 2, &[("l.csv --batch m", "--batch")]);
}
