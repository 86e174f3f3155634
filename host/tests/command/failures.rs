//! Exit statuses, and the messages that go with them.

use crate::{Folder, POINTS};

#[test]
fn bad_data_or_a_failed_job_is_one_line_and_status_1() {
    let folder = Folder::with(&[
        ("typo.csv", "x,y\n1,2\n3,4o\n"),
        ("wide.csv", "1,2,3\n"),
        ("xy.csv", "x,y\n1,2\n"),
        ("yx.csv", "Y,X\n2,1\n"),
        ("heavy.csv", "1,1e39\n2,1\n"),
        ("kept.csv", "old"),
    ]);
    for (line, part) in [
        ("absent.csv", "absent.csv: "),
        ("typo.csv -o kept.csv", "typo.csv: line 3, column 1"),
        ("p.csv wide.csv", "p.csv has 2 columns and wide.csv has 3"),
        ("xy.csv yx.csv", "different orders"),
        ("p.csv --weights xy.csv", "xy.csv: 3 points need one column"),
        ("heavy.csv --precision f32", "too large for f32"),
        ("heavy.csv --precision f32 --weights 1", "too large for f32"),
        ("p.csv --device cuda:4096", "no usable GPU"),
        ("p.csv --device cpu --memory 1", "needs at least"),
        ("p.csv -o absent/r.csv", "cannot write absent/r.csv"),
        (
            "--random 9999999999999x9999999999999",
            "do not fit in memory",
        ),
    ] {
        let run = folder.run(&format!("pairs {line} --term distance"));
        assert_eq!(
            (run.status, &*run.out, run.err.lines().count()),
            (1, "", 1),
            "{line}: {run:?}"
        );
        assert!(
            run.err.starts_with("error: ") && run.err.contains(part),
            "{line}: {run:?}"
        );
    }
    assert_eq!(folder.read("kept.csv"), b"old");
}

#[test]
fn bad_usage_is_status_2() {
    let folder = Folder::with(&[]);
    for (line, part) in [
        ("p.csv", "--term"),
        ("--term distance", "FILE"),
        ("p.csv --term gausian", "gaussian"),
        ("p.csv --term distance --reduce median", "argmax"),
        (
            "p.csv --term gaussian --set sgima=2",
            "no parameter \"sgima\"; it has sigma",
        ),
        ("p.csv --term gaussian --set sigma=2 --set sigma=3", "twice"),
        ("p.csv --term gaussian --set sigma=0", "sigma is 0"),
        ("p.csv --term gaussian --set sigma", "sigma=0.5"),
        ("p.csv --term distance --random 3x2", "--random"),
        ("p.csv --term distance --seed 1", "--seed"),
        ("--term distance --random 3x0", "1000000x3"),
        ("--term distance --random 3x2 --columns 0", "--columns"),
        ("p.csv --term distance --other-weights 0", "OTHER"),
        ("p.csv --term distance --header --no-header", "--no-header"),
        ("p.csv --term distance --device gpu", "cuda:N"),
        ("p.csv --term distance --threads 0", "threads"),
        ("p.csv --term distance --memory lots", "512M"),
        (
            "p.csv --term distance -o r.xlsx",
            ".npy, .csv, .tsv or .parquet",
        ),
        (
            "p.csv --term distance -o ./p.csv",
            "would replace the input",
        ),
        ("- - --term distance", "only once"),
    ] {
        let run = folder.run(&format!("pairs {line}"));
        assert!(
            run.status == 2 && run.out.is_empty() && run.err.contains(part),
            "{line}: {run:?}"
        );
    }
    assert_eq!(folder.read("p.csv"), POINTS.as_bytes());
}
