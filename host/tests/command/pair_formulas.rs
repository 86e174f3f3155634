//! Formulas as the `--term` of `pairs` and the `--metric` of `distances`.

use std::fs;

use serde_json::json;

use crate::{Folder, npy};

/// The usual three points, with a charge of 2, -3 and 5 and a mass of 1, 10 and 100.
const ATOMS: (&str, &str) = (
    "atoms.csv",
    "name,x,y,q,mass (u)\na,0,0,2,1\nb,3,4,-3,10\nc,9,12,5,100\n",
);
const COULOMB: f64 = -6.0 / 5.0 + 10.0 / 15.0 - 15.0 / 10.0;

#[test]
fn a_term_can_be_a_formula_with_parameters() {
    let folder = Folder::with(&[]);
    let screened = [5.0_f64, 15.0, 10.0].map(|r| (-0.25 * r).exp() / r);
    for (line, sum) in [
        (
            "p.csv --term exp(-k*r)/r --set k=0.25",
            screened.iter().sum(),
        ),
        ("- --term -r^2", -350.0),
        ("p.csv --term=-dot", -75.0),
        ("p.csv --term r", 30.0),
        ("p.csv --term r-gap --set gap=1", 27.0),
        ("p.csv --term k --set k=2", 6.0),
        ("p.csv --term 10*i+j", 15.0),
        ("p.csv --term Squared-Distance", 350.0),
    ] {
        folder.assert_sum(line, sum);
    }
    let report = folder.json("p.csv --term (r-11)^2 --reduce min,argmin");
    assert_eq!(
        (&report["min"], &report["argmin"]),
        (&json!(1.0), &json!([1, 2]))
    );
}

#[test]
fn a_column_is_read_whatever_else_it_is() {
    let folder = Folder::with(&[
        ATOMS,
        ("bare.csv", "2,0,0\n-3,3,4\n5,9,12\n"),
        ("numpy.txt", "# x y q\n0 0 2\n3 4 -3\n9 12 5\n"),
        ("tall.csv", "x,0,3,9\ny,0,4,12\n"),
    ]);
    let values: [f64; 9] = [2.0, 0.0, 0.0, -3.0, 3.0, 4.0, 5.0, 9.0, 12.0];
    fs::write(folder.0.path().join("a.npy"), npy("f8", "(3, 3)", &values)).unwrap();
    for (line, sum) in [
        ("atoms.csv --columns x,y --term q_i*q_j/r", COULOMB),
        ("atoms.csv --columns y,x --term Q_i*c3_j/r", COULOMB),
        ("atoms.csv --columns x,y --term c4_i*x_j", 102.0),
        ("atoms.csv --columns y,x --term c1_j-x_i", 18.0),
        (
            "atoms.csv --columns x,y --weights q --term 1/(q_i*q_j*r)",
            11.0 / 30.0,
        ),
        ("bare.csv --columns 1: --term c0_i*c0_j/r", COULOMB),
        ("bare.csv --labels 0 --term c0_i*c0_j/r", COULOMB),
        ("a.npy --columns 1: --term c0_i*c0_j/r", COULOMB),
        ("numpy.txt --columns :2 --term q_i*q_j/r", COULOMB),
        ("- --columns 0 --term c1_j/r", 4.0 / 3.0 + 12.0 / 9.0 + 2.0),
        (
            "tall.csv --labels 0 --no-header --transpose --term y_j-c0_i",
            25.0,
        ),
    ] {
        folder.assert_sum(line, sum);
    }
    let sum =
        |term| folder.json(&format!("--random 9x2 --precision f64 --term {term}"))["sum"].clone();
    let by_columns = sum("(c0_i-c0_j)^2+(c1_i-c1_j)^2").as_f64().unwrap();
    assert!((by_columns - sum("squared-distance").as_f64().unwrap()).abs() < 1e-12);
}

#[test]
fn a_long_stream_loses_no_row_to_the_look_at_its_header() {
    let rows: String = (0..500_000)
        .map(|row| format!("{row},{}\n", row % 7))
        .collect();
    let folder = Folder::with(&[("p.csv", &format!("x,q\n{rows}")), ("one.csv", "x\n0\n")]);
    let expected: u64 = (0..500_000).map(|row| row * (row % 7)).sum();
    folder.assert_sum("- one.csv --columns x --term q_i*r", expected as f64);
}

#[test]
fn two_files_each_go_by_their_own_names() {
    let folder = Folder::with(&[ATOMS, ("probe.csv", "q,y,x,size\n7,0,0,3\n")]);
    for (term, sum) in [
        ("q_i*q_j*r", 7.0 * (-15.0 + 75.0)),
        ("c4_i*size_j", 333.0),
        ("c1_i+c0_j", 12.0 + 21.0),
        ("y_i-y_j", 16.0),
    ] {
        folder.assert_sum(
            &format!("atoms.csv probe.csv --columns x,y --term {term}"),
            sum,
        );
    }
}

#[test]
fn a_note_says_which_columns_are_in_r_unless_that_is_plain() {
    let folder = Folder::with(&[("q.csv", "x,y,q\n0,0,1\n3,4,2\n")]);
    let notes = |line| folder.pairs(&format!("q.csv --header {line}")).err;
    assert_eq!(
        notes("--term q_i*q_j/r"),
        "note: r is over 3 columns (\"x\", \"y\", \"q\"); --columns chooses others\n"
    );
    for line in [
        "--term q_i*q_j/r --columns x,y",
        "--term q_i*q_j",
        "--term 1/r",
        "--term (x_i+y_i+q_j)/r",
    ] {
        assert_eq!(notes(line), "", "{line}");
    }
}

#[test]
fn a_total_that_is_not_finite_is_blamed_on_a_pair() {
    let run = Folder::with(&[ATOMS])
        .pairs("atoms.csv --header --labels name --columns x,y --term q_j/(r-10)");
    assert_eq!(run.out, "sum inf\n");
    assert!(
        run.err.ends_with("inf is (1, 2), \"b\" and \"c\"\n"),
        "{run:?}"
    );
}

#[test]
fn a_metric_can_be_a_formula() {
    let folder = Folder::with(&[ATOMS]);
    for (line, expected) in [
        ("p.csv --metric -r", "-5\n-15\n-10\n"),
        ("- --metric k*r2 --set k=2 --rows 1:", "200\n"),
        (
            "p.csv --metric c0_j-c0_i+1 --square",
            "1,4,10\n-2,1,7\n-8,-5,1\n",
        ),
        (
            "atoms.csv --columns x,y --labels name --metric q_i*q_j*r",
            "a,b,-30\na,c,150\nb,c,-150\n",
        ),
        (
            "atoms.csv atoms.csv --columns x,y --metric q_i*c4_j --rows 1:2",
            "-3,-30,-300\n",
        ),
    ] {
        let run = folder.run(&format!("distances --device cpu {line}"));
        assert_eq!((run.status, &*run.out), (0, expected), "{line}: {run:?}");
    }
}

#[test]
fn a_mistake_in_a_formula_is_bad_usage() {
    // A mistake is found before the rows are read.
    let rows = "1,2\n".repeat(300);
    let folder = Folder::with(&[
        ATOMS,
        ("bad.csv", &format!("x,charge\n{rows}oops,4\n")),
        ("twins.csv", "q,q\n1,2\n"),
    ]);
    for (line, part) in [
        (
            "pairs p.csv --term inverse-distanse",
            "name is inverse-distance",
        ),
        ("pairs p.csv --term lennard-jone", "name is lennard-jones"),
        (
            "pairs p.csv --term gaussian --set gaussian=1",
            "no parameter",
        ),
        ("pairs p.csv --term yukawa", "give a formula"),
        ("pairs p.csv --term 1/(r", "^"),
        ("pairs p.csv --term sqr(r)", "sqrt"),
        ("pairs p.csv --term k*r", "^"),
        ("pairs p.csv --term kapa*r --set kappa=1", "^"),
        (
            "pairs p.csv --term k*r --set k=1 --set m=2",
            "no parameter \"m\"; it has k",
        ),
        ("pairs p.csv --term 1/r --set r=1", "^"),
        ("pairs p.csv --term q_i", "p.csv has no header"),
        ("pairs p.csv --term c2_i", "has 2 columns"),
        ("pairs --random 3x2 --term c2_j", "has 2 columns"),
        ("pairs bad.csv --columns x --term chrge_i", "charge_i"),
        ("pairs bad.csv --term r --set k=1", "no parameter"),
        ("pairs twins.csv --term q_i", "c0 and c1"),
        (
            "pairs atoms.csv bad.csv --columns x --term x_i*q_j",
            "bad.csv has the columns",
        ),
        ("distances p.csv --metric manhattan", "name is cityblock"),
        ("distances p.csv --metric -cosine", "^"),
        ("distances p.csv --metric r --set p=3", "no parameter \"p\""),
    ] {
        let run = folder.run(line);
        assert!(
            run.status == 2 && run.out.is_empty() && run.err.contains(part),
            "{line}: {run:?}"
        );
    }
    let run = folder.run("pairs atoms.csv --columns x,y --term name_i");
    assert!(
        run.status == 2 && run.err.contains("holds words, such as \"a\""),
        "{run:?}"
    );
}
