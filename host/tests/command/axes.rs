//! `tuplewise histogram --axis`.

use serde_json::json;

use crate::cloud::{
    BOX, OPEN, Point, assert_close, cloud, csv, difference, distance, numbers, pairs,
};
use crate::lattice::flattened;
use crate::parquet_output::{read_back, types};
use crate::{Folder, npy};

fn dot(a: Point, b: Point) -> f64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

/// The line of sight is the midpoint's, unless it is `along_z`.
fn quantity(name: &str, [a, b]: [Point; 2], sides: Point, along_z: bool) -> f64 {
    let sight = if along_z {
        [0.0, 0.0, 1.0]
    } else {
        [0, 1, 2].map(|axis| a[axis] + b[axis])
    };
    let along = dot(difference(a, b, sides), sight).abs() / dot(sight, sight).sqrt();
    let r = distance(a, b, sides);
    match name {
        "r" => r,
        "r-par" => along,
        "r-perp" => (r * r - along * along).max(0.0).sqrt(),
        "mu" => along / r,
        "theta" => (dot(a, b) / (dot(a, a) * dot(b, b)).sqrt())
            .acos()
            .to_degrees(),
        "-c0_i*c0_j" => -a[0] * b[0],
        _ => unreachable!(),
    }
}

/// A quantity, its first and last edges, and its bins.
type Axis = (&'static str, f64, f64, usize);

/// No inner edge is near a value that a cloud could have.
const R: Axis = ("r", 0.0, 5.0003, 3);
const R_PERP: Axis = ("r-perp", 0.0, 4.0003, 4);
const R_PAR: Axis = ("r-par", 0.0, 2.0003, 3);
const MU: Axis = ("mu", 0.0, 1.0003, 5);
const THETA: Axis = ("theta", 1.0, 91.003, 4);
const FORMULA: Axis = ("-c0_i*c0_j", -20.00003, 5.0, 2);

#[test]
fn cells_match_a_plain_loop() {
    let (points, others) = (cloud(70, 3), cloud(30, 4));
    let weight = |row: usize| 0.5 + (row % 5) as f64;
    let weights = String::from_iter((0..70).map(|row| format!("{}\n", weight(row))));
    let folder = Folder::with(&[
        ("a.csv", &csv(&points)),
        ("b.csv", &csv(&others)),
        ("w.txt", &weights),
    ]);
    for (axes, options) in [
        (&[THETA][..], ""),
        (&[R_PERP, R_PAR], ""),
        (&[R_PERP, R_PAR], "--los z"),
        (&[R_PERP, R_PAR], "--box 4,5,6"),
        (&[R, MU], "b.csv --los midpoint --memory 64M"),
        (&[FORMULA], "--cutoff 3"),
        (&[MU, FORMULA, R], "b.csv"),
    ] {
        let has = |option| options.contains(option);
        let sides = if has("--box") { BOX } else { OPEN };
        let cells = axes.iter().map(|axis| axis.3).product();
        let (mut counts, mut sums) = (vec![0.0; cells], vec![0.0; cells]);
        let all: Vec<_> = match has("b.csv") {
            true => (0..70 * 30)
                .map(|k| (k / 30, others[k % 30], 1.0))
                .collect(),
            false => pairs(70).map(|(i, j)| (i, points[j], weight(j))).collect(),
        };
        for (i, other, other_weight) in all {
            let cell = axes.iter().try_fold(0, |cell, &(name, low, high, bins)| {
                let value = quantity(
                    name,
                    [points[i], other],
                    sides,
                    has("--box") || has("--los z"),
                );
                let bin = ((value - low) / (high - low) * bins as f64) as usize;
                (low..high).contains(&value).then_some(cell * bins + bin)
            });
            if let Some(cell) =
                cell.filter(|_| !has("--cutoff") || distance(points[i], other, sides) < 3.0)
            {
                counts[cell] += 1.0;
                sums[cell] += weight(i) * other_weight;
            }
        }
        let axis = |(name, low, high, bins): &Axis| format!(" --axis {name} {low}:{high}:{bins}");
        let line = format!(
            "histogram a.csv {options} --weights w.txt{}",
            String::from_iter(axes.iter().map(axis))
        );
        let report = folder.report(&line);
        assert_eq!(flattened(&report["counts"]), counts, "{line}");
        assert_close(&flattened(&report["weights"]), &sums);
        let rows = numbers(folder.on_cpu(&line).out.split_once('\n').unwrap().1);
        assert!(
            rows.iter().map(|row| row[2 * axes.len()]).eq(counts),
            "{line}"
        );
    }
}

#[test]
fn every_form_has_the_first_axis_outermost() {
    let folder = Folder::with(&[("e.txt", "-inf\n-5\n0\n")]);
    let line = "histogram p.csv --axis R 4:16:2:log --axis -max(c1_i,c1_j) @e.txt";
    let rows = "4,8,-inf,-5,0\n4,8,-5,0,1\n8,16,-inf,-5,2\n8,16,-5,0,0\n";
    let header = "r_low,r_high,\"(-max(c1_i,c1_j))_low\",\"(-max(c1_i,c1_j))_high\",count\n";
    assert_eq!(folder.on_cpu(line).out, format!("{header}{rows}"));

    let mut report = folder.report(&format!("{line} -o h.npy"));
    assert!(report["seconds"].take().is_number());
    let edges = json!([[4.0, 8.0, 16.0], ["-inf", -5.0, 0.0]]);
    assert_eq!(
        report,
        json!({"device": "cpu", "seconds": null, "edges": edges, "counts": [[0, 1], [2, 0]]})
    );
    assert_eq!(
        folder.read("h.npy"),
        npy("f8", "(4, 5)", &numbers(rows).concat())
    );
    folder.on_cpu(&format!("{line} -o h.parquet"));
    let text = header.replace('"', "") + rows;
    assert_eq!(read_back(&folder, "h.parquet"), (text, types("ddddi")));
}

#[test]
fn one_axis_has_a_list_of_edges_and_can_give_the_next_its_bins() {
    let folder = Folder::with(&[]);
    let report = folder.report("histogram p.csv --axis r 0:12:1 -o h.csv");
    assert_eq!(
        [&report["edges"], &report["counts"]],
        [&json!([[0.0, 12.0]]), &json!([2])]
    );
    let again = folder.on_cpu("histogram p.csv --axis r @h.csv");
    assert_eq!(again.out, "r_low,r_high,count\n0,12,2\n");
    let g = |bins| folder.report(&format!("histogram p.csv --box 20 --rdf {bins}"))["g"].take();
    assert_eq!(g("--axis r 0:12:3"), g("--bins 3 --range 0:12"));
}

#[test]
fn formulas_name_their_own_columns_and_share_parameters() {
    let folder = Folder::with(&[("a.csv", "x,q,m,name\n0,1,5,O\n1,-1,6,H\n3,1,8,H\n")]);
    let line = "histogram a.csv --columns x --axis k*q_i*q_j -2:2:2 --axis m_j-m_i+c*x_i 0:4:2 \
                --axis name_i==name_j 0:1:2 --set k=2 --set c=-1";
    for precision in ["f32", "f64"] {
        let report = folder.report(&format!("{line} --precision {precision}"));
        assert_eq!(
            report["counts"],
            json!([[[1, 1], [0, 0]], [[0, 0], [1, 0]]])
        );
    }
}

#[test]
fn a_formula_that_leaves_f32_runs_again_in_f64() {
    let folder = Folder::with(&[("k.txt", "1\n2\n")]);
    std::fs::write(
        folder.0.path().join("x.npy"),
        npy("f4", "(2,)", &[0_f32, 100.0]),
    )
    .unwrap();
    let run = folder.on_cpu("histogram x.npy --axis r 0:200:1 --axis exp(r) 0:1e50:1 --by k.txt");
    assert!(
        run.err.contains("computing in f64") && run.out.contains("\n1,2,0,200,0,1e+50,1\n"),
        "{run:?}"
    );
}

#[test]
fn a_batch_adds_its_systems_up_and_a_cutoff_serves_a_metric() {
    let folder = Folder::with(&[("b.csv", "s,x\na,0\na,1\nb,0\nb,3\n")]);
    let counts =
        |line| folder.report(&format!("histogram b.csv --batch s {line}"))["counts"].take();
    assert_eq!(
        counts("--axis r 0:4:2 --axis x_j 0:4:2"),
        json!([[1, 0], [0, 1]])
    );
    assert_eq!(
        counts("--metric x_j --bins 2 --range 0:4 --cutoff 3"),
        json!([1, 0])
    );
}

#[test]
fn likely_mistakes_get_a_note() {
    let folder = Folder::with(&[("sky.csv", "RA,Dec,z\n10,20,0.5\n11,21,0.6\n")]);
    let run = folder.on_cpu("histogram sky.csv --axis mu -1:1:2");
    assert!(
        run.err.contains("mu has no sign")
            && run.err.contains("RA and Dec must become")
            && run.out.ends_with("-1,0,0\n0,1,1\n"),
        "{run:?}"
    );
    let run = folder.on_cpu("histogram sky.csv --axis r 0:1:2 --axis z_i 0:1:2");
    assert!(run.err.contains("r is over 3 columns"), "{run:?}");
    let run = folder.on_cpu("histogram sky.csv --axis r 0:2:1 --los z");
    assert!(
        run.err.contains("--los changes nothing") && run.out.ends_with("0,2,1\n"),
        "{run:?}"
    );
}

#[test]
fn bad_usage_is_refused_before_the_points_are_read() {
    let folder = Folder::with(&[("bad.csv", "0,0,0\n1,1,1\n2,2,x\n"), ("e.txt", "0\n1\n")]);
    let four = "--axis r 0:1:1 ".repeat(4);
    let huge = "--axis r 0:1:1000000 --axis mu 0:1:1000000 --axis theta 1:2:18446744073709551615";
    folder.assert_refuses(
        "histogram bad.csv",
        2,
        &[
            (&four, "up to 3 axes"),
            (huge, "too many cells"),
            ("--axis r 0:1:8193 --axis mu 0:1:8192", "8193 x 8192 bins"),
            ("--axis r 0:1:0", "--axis r: the number of bins"),
            ("--axis r 0:1", "A:B:N"),
            ("--axis r 0:1:0.1", "N bins"),
            ("--axis r 1:2:3:lin", "A:B:N:log"),
            ("--axis r e.txt", "@FILE"),
            ("--axis r 0:1:3:log", "above 0"),
            ("--axis r 2:1:3", "must rise"),
            ("--axis thta 0:1:3", "no such quantity"),
            ("--axis r-prep 0:1:3", "r-perp"),
            ("--axis pi 0:1:3", "r-par"),
            ("--axis r 0:1:3 --axis q_i 0:1:3", "no header"),
            ("--axis r 0:1:3 --set k=1", "--set"),
            ("--axis 2*r 0:1:3 --set k=1", "no parameter \"k\""),
            ("--axis r 0:1:3 --bins 3", "--bins"),
            ("--axis r 0:1:3 --edges e.txt", "--edges"),
            ("--axis r 0:1:3 --metric cosine", "--metric"),
            ("--axis r @e.txt -o e.txt", "e.txt"),
            ("--axis mu 0:1:3 --los x", "midpoint"),
            ("--axis mu 0:1:3 --los midpoint --box 4", "--axis mu: "),
            ("--axis theta 0:1:3 --box 4,4,4", "--axis theta: "),
            ("--axis r 0:1:3 --cutoff -1", "--cutoff"),
            ("--axis r 0:2:3 --box 4 --rdf --cutoff 1", "whole shells"),
            ("--axis r-par 0:1:3 --box 4 --rdf", "one axis is r"),
            (
                "--axis r 0:1:3 --axis r 0:1:3 --box 4 --rdf",
                "one axis is r",
            ),
        ],
    );
}

#[test]
fn bad_edges_or_coordinates_are_status_1() {
    let folder = Folder::with(&[("lone.txt", "1\n"), ("wide.csv", "1,2,3,4\n")]);
    folder.assert_refuses(
        "histogram -o h.csv",
        1,
        &[
            ("p.csv --axis r @lone.txt", "--axis r @lone.txt: "),
            ("p.csv --axis r @absent.txt", "absent.txt: "),
            (
                "p.csv --axis theta 0:1:2",
                "x, y, z, and the points have 2 coordinates; RA and Dec",
            ),
            ("wide.csv --axis mu 0:1:2", "--columns"),
        ],
    );
}
