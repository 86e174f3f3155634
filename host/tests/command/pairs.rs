//! What `pairs` prints and writes.

use serde_json::json;

use crate::Folder;

#[test]
fn a_line_for_each_reduction_in_the_order_asked() {
    let run = Folder::with(&[])
        .pairs("p.csv --term distance --reduce argmax,sum,mean,var,std,min,max,argmin,sum");
    assert_eq!(
        run.out,
        "argmax 0 2\nsum 30\nmean 10\nvar 25\nstd 5\nmin 5\nmax 15\nargmin 0 1\n"
    );
    assert_eq!(run.err, "");
}

#[test]
fn the_defaults_are_a_sum_on_any_device() {
    assert_eq!(
        Folder::with(&[]).run("pairs - --term distance").out,
        "sum 30\n"
    );
}

#[test]
fn terms_and_their_parameters() {
    let folder = Folder::with(&[("two.csv", "0\n2\n")]);
    folder.assert_sum("p.csv --term squared-distance", 350.0);
    folder.assert_sum("p.csv --term inverse-distance", 11.0 / 30.0);
    folder.assert_sum("two.csv --term inverse-distance --set softening=1.5", 0.4);
    folder.assert_sum("two.csv --term gaussian", 0.1353352832366127);
    folder.assert_sum("two.csv --term gaussian --set sigma=2", 0.6065306597126334);
    folder.assert_sum("two.csv --term lennard-jones", -0.0615234375);
    folder.assert_sum(
        "two.csv --term lennard-jones --set sigma=4 --set epsilon=0.5",
        8064.0,
    );
    assert_eq!(
        folder
            .pairs("p.csv --term distance --reduce var --ddof 2")
            .out,
        "var 50\n"
    );
}

#[test]
fn two_sets_and_weights_from_columns_and_files() {
    let folder = Folder::with(&[
        ("q.csv", "x,y,q\n0,0,1\n3,4,2\n9,12,-1\n"),
        ("o.csv", "x,y,m\n0,0,10\n"),
        ("w.txt", "1\n2\n-1\n"),
    ]);
    folder.assert_sum("q.csv --term distance --weights q", -25.0);
    folder.assert_sum("p.csv --term distance --weights w.txt", -25.0);
    folder.assert_sum("p.csv p.csv --term distance", 60.0);
    folder.assert_sum(
        "q.csv o.csv --term distance --weights q --other-weights m",
        -50.0,
    );
    let run = folder.pairs("q.csv o.csv --term distance --columns x,y --weights q");
    assert!(
        run.out == "sum -5\n" && run.err.contains("o.csv: its weights are 1"),
        "{run:?}"
    );
}

#[test]
fn the_samples() {
    let folder = Folder::with(&[
        ("atoms.csv", include_str!("../../../samples/atoms.csv")),
        ("atoms.xyz", include_str!("../../../samples/atoms.xyz")),
    ]);
    // A cube has 12 edges, 12 face diagonals and 4 long ones.
    let coulomb = (-12.0 + 12.0 / 2f64.sqrt() - 4.0 / 3f64.sqrt()) / 2.82;
    folder.assert_sum(
        "atoms.csv --columns x,y,z --weights charge --term inverse-distance",
        coulomb,
    );
    folder.assert_sum(
        "atoms.xyz --skip 2 --labels 0 --term squared-distance",
        48.0 * 2.82 * 2.82,
    );
}

#[test]
fn reading_options_reach_the_reader() {
    let folder = Folder::with(&[("t.txt", "run 1\n0:1:2\n0:3,0:9\n0:4:12\n")]);
    folder.assert_sum(
        "t.txt --term distance --skip 1 --header --delimiter : --decimal , --transpose",
        30.0,
    );
    folder.assert_sum("p.csv --term distance --no-header --columns 1:", 24.0);
}

#[test]
fn json_has_the_device_the_time_and_every_result() {
    let folder = Folder::with(&[("one.csv", "1,2\n")]);
    let mut object =
        folder.json("p.csv --term distance --reduce sum,argmax --threads 1 --memory 64M");
    assert!(object["seconds"].take().as_f64().unwrap() >= 0.0);
    assert_eq!(
        object,
        json!({"device": "cpu", "seconds": null, "pairs": 3, "sum": 30.0, "argmax": [0, 2]})
    );

    let line = "one.csv --term distance --reduce sum,min,argmin";
    assert_eq!(folder.pairs(line).out, "sum 0\nmin null\nargmin null\n");
    assert_eq!(folder.json(line).get("min"), Some(&json!(null)));
}

#[test]
fn a_sum_that_is_not_finite_names_the_pair_to_blame() {
    let folder = Folder::with(&[
        ("same.csv", "a,1\nb,2\nc,3\nd,2\ne,3\n"),
        ("gap.csv", "1\n2\nNA\n"),
        ("far.csv", "0\n0\n1e154\n1e154\n"),
    ]);
    let run = folder.pairs("same.csv --columns 1 --labels 0 --no-header --term inverse-distance");
    assert_eq!(run.out, "sum inf\n");
    assert_eq!(
        run.err,
        "note: the sum is inf: the first pair whose term is inf is (1, 3), \"b\" and \"d\"\n"
    );
    assert!(
        folder
            .pairs("gap.csv --term distance")
            .err
            .ends_with("is nan is (0, 2)\n")
    );
    assert_eq!(folder.json("gap.csv --term distance")["sum"], "nan");
    assert!(
        folder
            .pairs("far.csv --term squared-distance")
            .err
            .contains("overflowed")
    );
}

#[test]
fn labels_name_the_nearest_pair() {
    let folder = Folder::with(&[("named.csv", "far,9\n\"a \"\"b\"\"\",1\n007,2\n")]);
    let line = "named.csv --labels 0 --no-header --term distance --reduce argmin";
    let run = folder.pairs(line);
    assert_eq!(run.out, "argmin 1 2\n");
    assert_eq!(
        run.err,
        "note: the argmin is (1, 2), \"a \\\"b\\\"\" and \"007\"\n"
    );
    assert_eq!(
        folder.json(line)["argmin_labels"],
        json!(["a \"b\"", "007"])
    );
}

#[test]
fn results_go_to_a_file_in_the_format_of_its_ending() {
    let folder = Folder::with(&[]);
    let line = "p.csv --term distance --reduce sum,argmax -o";
    assert_eq!(folder.pairs(&format!("{line} r.csv")).out, "");
    assert_eq!(folder.read("r.csv"), b"sum,30\nargmax_i,0\nargmax_j,2\n");
    assert_eq!(folder.json(&format!("{line} r.npy"))["sum"], 30.0);
    assert_eq!(
        folder.read("r.npy")[128..],
        [30f64, 0.0, 2.0].map(f64::to_le_bytes).concat()
    );
}

#[test]
fn precision_follows_the_file_unless_it_is_given() {
    let folder = Folder::with(&[("tenth.csv", "0\n0.1\n")]);
    let file = crate::npy("f4", "(2, 2)", &[0f32, 0.0, 0.0, 0.1]);
    std::fs::write(folder.0.path().join("f.npy"), file).unwrap();
    let max = |input: &str| {
        folder
            .pairs(&format!("{input} --term squared-distance --reduce max"))
            .out
    };
    assert_eq!(max("f.npy"), "max 0.010000001\n");
    assert_eq!(max("f.npy --precision f64"), "max 0.010000000298023226\n");
    assert_eq!(
        folder.json("tenth.csv --term squared-distance --reduce max --precision f32")["max"]
            .to_string(),
        "0.010000001"
    );
}

#[test]
fn random_points_never_change() {
    // SplitMix64 from the seed 0 starts e220a8397b1dcdaf, 6e789e6aa1b965f4.
    let folder = Folder::with(&[]);
    folder.assert_sum(
        "--random 2x1 --term distance",
        f64::from(0xe220a8 - 0x6e789e) / 2f64.powi(24),
    );
    let difference = (0xe220a8397b1dcdaf_u64 >> 11) - (0x6e789e6aa1b965f4 >> 11);
    folder.assert_sum(
        "--random 2x1 --term distance --precision f64",
        difference as f64 / 2f64.powi(53),
    );
    folder.assert_sum(
        "--random 50x3 --seed 7 --term distance --precision f64",
        822.4086713060384,
    );
}

#[test]
fn count_is_the_number_of_pairs() {
    let run = Folder::with(&[]).pairs("p.csv --term distance --reduce count,sum");
    assert_eq!(run.out, "count 3\nsum 30\n");
}

#[test]
fn a_metric_is_a_term() {
    let folder = Folder::with(&[("a.csv", "1,0\n0,2\n-3,0\n")]);
    for (options, out) in [
        ("cosine --reduce sum,argmax", "sum 4\nargmax 0 2\n"),
        ("minkowski --set p=1", "sum 12\n"),
        ("Chebyshev --box 5 --cutoff 2.5", "sum 3\n"),
        ("cityblock --per-point", "sum\n7\n8\n9\n"),
    ] {
        let run = folder.on_cpu(&format!("pairs a.csv --term {options}"));
        assert_eq!(run.out, out, "{options}");
    }
    folder.assert_refuses(
        "pairs absent.csv --term cosine --set p=1",
        2,
        &[("", "no parameter")],
    );
    folder.assert_refuses(
        "pairs a.csv",
        2,
        &[
            ("--term cosin", "the nearest name is cosine"),
            ("--term cosine --gradient", "--gradient"),
            ("--term cosine --box 4", "--box"),
            ("--term cosine --cutoff 1", "--cutoff"),
        ],
    );
}
