//! Jobs on points in physical units, and formulas that leave the range of f32.

use std::fs;

use crate::cloud::numbers;
use crate::{Folder, npy};

/// With points on a line in space, as `float32`.
fn folder_with(files: &[(&str, &[f32])], texts: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(texts);
    for (name, places) in files {
        let cells = Vec::from_iter(places.iter().flat_map(|&x| [x, 0.0, 0.0]));
        let shape = format!("({}, 3)", places.len());
        fs::write(folder.0.path().join(name), npy("f4", &shape, &cells)).unwrap();
    }
    folder
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    let is_near =
        |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-4 * expected.abs();
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?}, not {expected:?}"
    );
}

#[test]
fn a_gradient_is_right_in_si_units() {
    let folder = folder_with(
        &[("far.npy", &[0.0, 3e16]), ("near.npy", &[0.0, 1e-15])],
        &[],
    );
    for (file, force) in [("far", 1.1111e-33), ("near", 1e30)] {
        let run = folder.pairs(&format!("{file}.npy --term inverse-distance --gradient"));
        assert_near(
            &numbers(&run.out).concat(),
            &[force, 0.0, 0.0, -force, 0.0, 0.0],
        );
    }
}

#[test]
fn a_deviation_is_right_at_an_extreme_scale() {
    let folder = Folder::with(&[("t.csv", "0\n1e-170\n3e-170\n")]);
    let std = folder.json("t.csv --term distance --reduce std")["std"]
        .as_f64()
        .unwrap();
    assert!((std / 1e-170 - 1.0).abs() < 1e-13, "{std}");
}

#[test]
fn a_periodic_difference_is_that_of_the_nearest_image() {
    let folder = Folder::with(&[("x.csv", "x\n0.5\n9.5\n"), ("u.csv", "u\n19.5\n")]);
    folder.assert_sum("x.csv --box 10 --term (x_i-x_j)^2/r2", 1.0);
    // Two names of one coordinate.
    folder.assert_sum("x.csv --box 10 --term x_i-c0_j", 1.0);
    folder.assert_sum("x.csv u.csv --box 10 --term x_i-u_j", 1.0);
    folder.assert_sum("x.csv --box 10 --term x_i+x_j", 10.0);
}

#[test]
fn a_light_bin_keeps_its_weight_beside_a_heavy_one() {
    let folder = Folder::with(&[("w.csv", "x,w\n0,1e6\n1,1e6\n50,1e-9\n52.5,1e-9\n")]);
    let report = folder.report("histogram w.csv --weights w --bins 2 --range 0:4");
    let weights = [0, 1].map(|bin| report["weights"][bin].as_f64().unwrap());
    assert!(
        weights[0] == 1e12 && (weights[1] / 1e-18 - 1.0).abs() < 1e-12,
        "{weights:?}"
    );
}

/// The command takes f64, with a note, unless f32 was asked for.
#[track_caller]
fn in_f64(folder: &Folder, line: &str) -> Vec<f64> {
    folder.assert_refuses(
        line,
        1,
        &[("--precision f32", " f32; pass --precision f64")],
    );
    let run = folder.on_cpu(line);
    assert_eq!(
        run.err.matches("computing in f64").count(),
        1,
        "{line}: {run:?}"
    );
    run.out
        .split([' ', ',', '\n'])
        .filter_map(|word| word.parse().ok())
        .collect()
}

#[test]
fn a_formula_that_leaves_f32_takes_f64() {
    let files: [(&str, &[f32]); 3] = [
        ("bond.npy", &[0.0, 2.8e-10]),
        ("unit.npy", &[0.0, 20.0]),
        ("far.npy", &[0.0, 1e10]),
    ];
    let folder = folder_with(&files, &[("w.csv", "1e-50\n1e-50\n")]);
    for (line, expected) in [
        (
            "pairs bond.npy --term 6.674e-11*1.67e-27*1.67e-27/r",
            &[6.6476e-55][..],
        ),
        ("pairs bond.npy --term k*r --set k=1e60", &[2.8e50]),
        ("pairs far.npy --term r^5", &[1e50]),
        ("pairs far.npy --term r^5/r^4+1e9", &[1.1e10]),
        ("pairs bond.npy --term r^5*1e30+1e-18", &[2.7210e-18]),
        (
            "pairs unit.npy --term exp(-r2/2) --reduce sum,max",
            &[1.3839e-87; 2],
        ),
        (
            "pairs unit.npy --term exp(-r2/2) --per-point",
            &[1.3839e-87; 2],
        ),
        (
            "pairs far.npy --term 1e-20/r --gradient",
            &[1e-40, 0.0, 0.0, -1e-40, 0.0, 0.0],
        ),
        ("pairs unit.npy --term distance --weights w.csv", &[2e-99]),
        (
            "histogram unit.npy --bins 1 --range 0:30 --weights w.csv",
            &[0.0, 30.0, 1.0, 1e-100],
        ),
        ("distances bond.npy --metric 1e-50*r", &[2.8e-60]),
        ("distances bond.npy --metric r^5", &[1.7210e-48]),
        ("distances far.npy --metric r^5", &[1e50]),
    ] {
        assert_near(&in_f64(&folder, line), expected);
    }
}

#[test]
fn a_formula_of_a_product_that_leaves_f32_takes_f64() {
    let folder = Folder::with(&[]);
    fs::write(
        folder.0.path().join("a.npy"),
        npy("f4", "(3,)", &[200_f32, 300.0, 250.0]),
    )
    .unwrap();
    for (options, expected) in [
        ("--term a*1e-50 --reduce sum", &[7.5e-48][..]),
        ("--term a^16 --reduce max", &[4.3047e39]),
        ("--term exp(-a) --reduce sum", &[1.3839e-87]),
        ("--term exp(-a) --smallest 1", &[300.0, 5.1482e-131]),
        ("--term exp(-a) --rows :1", &[200.0, 1.3839e-87]),
        ("--where exp(-a)>0 --count", &[3.0]),
    ] {
        assert_near(
            &in_f64(&folder, &format!("product a=@a.npy {options}")),
            expected,
        );
    }
    // Exact arithmetic needs no range, and a row that is left out has no term.
    let run =
        folder.on_cpu("product a=1:300 --where a^16<1e9 --term a^16 --reduce max --precision f32");
    assert_near(&[run.out[4..].trim().parse().unwrap()], &[43_046_721.0]);
}

#[test]
fn one_pair_that_overflows_among_many_is_found() {
    let mut places = Vec::from_iter((0..500).map(|k| k as f32));
    places[301] = 302.0 - 1.0 / 1024.0;
    let folder = folder_with(&[("line.npy", &places)], &[]);
    assert_near(
        &in_f64(&folder, "pairs line.npy --term r^-14"),
        &[2_f64.powi(140)],
    );
    let largest = in_f64(&folder, "distances line.npy --metric r^-14")
        .into_iter()
        .fold(0.0, f64::max);
    assert_near(&[largest], &[2_f64.powi(140)]);
}

#[test]
fn a_step_that_underflows_is_found_within_a_short_cutoff() {
    let places = Vec::from_iter((0..3000).map(|k| k as f32 * 1e-16));
    let folder = folder_with(&[("line.npy", &places)], &[]);
    let line = "pairs line.npy --term 1e-19+r^3*1e30 --cutoff 1.5e-16 --reduce mean";
    assert_near(&in_f64(&folder, line), &[1.1e-18]);
}

#[test]
fn a_formula_stays_in_f32_where_what_is_lost_is_negligible_or_was_never_there() {
    let folder = folder_with(
        &[
            ("line.npy", &[0.0, 1.0, 50.0, 51.0]),
            ("twins.npy", &[1.0, 1.0]),
            ("even.npy", &Vec::from_iter((-12..=12).map(|k| k as f32))),
        ],
        &[],
    );
    for line in [
        "pairs line.npy --term exp(-r2)",
        "pairs line.npy --term exp(-r2) --per-point",
        "pairs line.npy --term exp(-r2) --gradient",
        "pairs line.npy --term 1/(1+exp(r2))",
        "pairs line.npy --term r<0.5 --per-point",
        "pairs line.npy --term r^30 --cutoff 2",
        "pairs even.npy --term exp(-r2) --gradient",
        "pairs twins.npy --term 1/r",
        "distances --random 300x3 --metric exp(-r2/1e-4)",
        "distances line.npy --metric exp(-r2)",
        "distances twins.npy --metric 1/r",
    ] {
        let (chosen, asked) = (
            folder.on_cpu(line),
            folder.on_cpu(&format!("{line} --precision f32")),
        );
        assert!(
            chosen.out == asked.out && !chosen.err.contains("f64"),
            "{line}: {chosen:?}"
        );
    }
    assert_eq!(
        folder.pairs("twins.npy --term 1/r --precision f32").out,
        "sum inf\n"
    );
}
