//! `pairs --gradient`.

use serde_json::json;

use crate::cloud::{BOX, assert_close, cloud, csv, difference, distance, numbers};
use crate::{Folder, npy};

/// A term's value and its derivative by r.
type Profile = fn(f64) -> (f64, f64);

#[test]
fn derivatives_and_the_sum_match_a_plain_loop() {
    let (points, others) = (cloud(90, 5), cloud(37, 6));
    let folder = Folder::with(&[("a.csv", &csv(&points)), ("b.csv", &csv(&others))]);
    let terms: [(&str, Profile); 6] = [
        ("distance", |r| (r, 1.0)),
        ("squared-distance", |r| (r * r, 2.0 * r)),
        ("inverse-distance", |r| (1.0 / r, -1.0 / (r * r))),
        ("gaussian", |r| {
            ((-r * r / 2.0).exp(), -r * (-r * r / 2.0).exp())
        }),
        ("lennard-jones --set sigma=0.25", |r| {
            let sixth = (0.25 / r).powi(6);
            (
                4.0 * sixth * (sixth - 1.0),
                24.0 * sixth * (1.0 - 2.0 * sixth) / r,
            )
        }),
        ("exp(-k*r) --set k=3", |r| {
            ((-3.0 * r).exp(), -3.0 * (-3.0 * r).exp())
        }),
    ];
    for (term, profile) in terms {
        // Within one set, the loop meets each pair twice.
        for (files, partners, share) in [("a.csv", &points, 0.5), ("a.csv b.csv", &others, 1.0)] {
            let (mut sum, mut expected) = (0.0, vec![0.0; 3 * points.len()]);
            for (&point, row) in points.iter().zip(expected.chunks_mut(3)) {
                for &partner in partners {
                    let r = distance(point, partner, BOX);
                    if r > 0.0 && r < 1.75 {
                        let (value, slope) = profile(r);
                        sum += share * value;
                        for (cell, along) in row.iter_mut().zip(difference(point, partner, BOX)) {
                            *cell += slope * along / r;
                        }
                    }
                }
            }
            let options = "--gradient --box 4,5,6 --cutoff 1.75";
            let run = folder.pairs(&format!("{files} --term {term} {options}"));
            assert_close(&numbers(&run.out).concat(), &expected);
            let noted = run.err.strip_prefix("note: sum ").unwrap();
            assert_close(&numbers(noted).concat(), &[sum]);
        }
    }
}

#[test]
fn text_has_the_names_of_the_rows_and_the_coordinates() {
    let folder = Folder::with(&[("q.csv", "name,x,y,q\na,0,0,1\nb,3,4,2\nc,9,12,-1\n")]);
    let run = folder.pairs("q.csv --labels name --weights q --term squared-distance --gradient");
    assert_eq!(run.out, "name,x,y\na,6,8\nb,36,48\nc,-42,-56\n");
}

#[test]
fn with_a_file_the_sum_is_printed() {
    let folder = Folder::with(&[]);
    let line = "p.csv --term squared-distance --gradient --precision f32";
    assert_eq!(folder.pairs(&format!("{line} -o g.npy")).out, "sum 350\n");
    let expected = [-24f32, -32.0, -6.0, -8.0, 30.0, 40.0];
    assert_eq!(folder.read("g.npy"), npy("f4", "(3, 2)", &expected));
    let mut report = folder.json(line);
    assert!(report["seconds"].take().is_number());
    assert_eq!(
        report,
        json!({"device": "cpu", "seconds": null, "pairs": 3, "sum": 350.0, "shape": [3, 2]})
    );
}

#[test]
fn a_sum_that_is_not_finite_names_the_pair_to_blame() {
    let folder = Folder::with(&[("same.csv", "0,0\n3,4\n0,0\n")]);
    let run = folder.pairs("same.csv --term inverse-distance --gradient");
    assert!(run.err.ends_with("is inf is (0, 2)\n"), "{run:?}");
}

#[test]
fn it_goes_with_no_other_reduction() {
    Folder::with(&[]).assert_refuses(
        "pairs p.csv --term distance --gradient",
        2,
        &[
            ("--per-point", "--per-point"),
            ("--reduce sum,max", "--reduce"),
        ],
    );
}
