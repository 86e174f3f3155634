//! `tuplewise distances`.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, Run};

const NAMED: (&str, &str) = ("named.csv", "name,x,y\n=a,0,0\n\"b, c\",3,4\nd,9,12\n");

impl Folder {
    #[track_caller]
    fn distances(&self, line: &str) -> Run {
        self.on_cpu(&format!("distances {line}"))
    }
}

/// The header's text, and the data.
fn split_npy(bytes: &[u8]) -> (&str, &[u8]) {
    let (header, data) =
        bytes[10..].split_at(usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    (str::from_utf8(header).unwrap(), data)
}

#[test]
fn prints_each_shape_with_any_labels() {
    let folder = Folder::with(&[NAMED, ("one.csv", "0,12\n")]);
    for (line, expected) in [
        ("p.csv", "5\n15\n10\n"),
        ("- --metric CityBlock", "7\n21\n14\n"),
        ("p.csv --metric minkowski --set p=inf", "4\n12\n8\n"),
        ("p.csv --square", "0,5,15\n5,0,10\n15,10,0\n"),
        ("p.csv --rows 1:", "10\n"),
        ("p.csv --rows 1:2 --square", "5,0,10\n"),
        ("p.csv --rows 3:3", ""),
        ("one.csv", ""),
        ("p.csv one.csv --metric chebyshev --rows :2", "12\n8\n"),
        (
            "named.csv --labels name",
            "'=a,\"b, c\",5\n'=a,d,15\n\"b, c\",d,10\n",
        ),
        (
            "named.csv --labels name --square --rows 2:",
            ",'=a,\"b, c\",d\nd,15,10,0\n",
        ),
        (
            "named.csv named.csv --labels 0 --rows 2:",
            ",'=a,\"b, c\",d\nd,15,10,0\n",
        ),
    ] {
        assert_eq!(folder.distances(line).out, expected, "{line}");
    }
}

#[test]
fn writes_npy_in_the_precision_asked_for_and_reports_the_shape() {
    let folder = Folder::with(&[NAMED]);
    let run = folder.distances("named.csv --labels name -o d.npy --precision f32 --json");
    let report: Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(
        (&report["shape"], &report["device"]),
        (&json!([3]), &json!("cpu"))
    );
    assert!(report["seconds"].as_f64().unwrap() > 0.0);
    let file = folder.read("d.npy");
    let (header, data) = split_npy(&file);
    assert!(
        header.contains("'<f4'") && header.contains("(3,)"),
        "{header}"
    );
    assert_eq!(data, [5.0_f32, 15.0, 10.0].map(f32::to_le_bytes).concat());

    let report: Value =
        serde_json::from_str(&folder.distances("p.csv --square --rows 1: --json").out).unwrap();
    assert_eq!(report["shape"], json!([2, 3]));
}

#[test]
fn unsigned_integers_do_not_wrap() {
    let folder = Folder::with(&[]);
    let file = crate::npy("u1", "(2, 2)", &[10_u8, 200, 250, 20]);
    fs::write(folder.0.path().join("bytes.npy"), file).unwrap();
    assert_eq!(folder.distances("bytes.npy").out, "300\n");
    assert_eq!(
        folder.distances("bytes.npy --metric cityblock").out,
        "420\n"
    );
}

#[test]
fn inner_products_are_negated() {
    let folder = Folder::with(&[]);
    let metric = "p.csv --metric inner-product";
    let square = folder.distances(&format!("{metric} --square"));
    assert_eq!(square.out, "0,0,0\n0,-25,-75\n0,-75,-225\n");
    for (search, expected) in [
        ("--within -1", "1,2\n"),
        ("--within 0", "1,2\n"),
        ("--nearest 1", "1\n2\n1\n"),
    ] {
        let run = folder.on_cpu(&format!("neighbors {metric} {search}"));
        assert_eq!(run.out, expected, "{search}");
    }
}

#[test]
fn bits_are_read_from_bytes() {
    let folder = Folder::with(&[
        ("named.csv", "a,240,0\nb,192,3\n"),
        ("large.csv", "1,2\n3,256\n"),
        ("one.csv", "7\n"),
    ]);
    let write = |name, file| fs::write(folder.0.path().join(name), file).unwrap();
    write(
        "bits.npy",
        crate::npy("u1", "(3, 2)", &[240_u8, 0, 192, 3, 255, 255]),
    );
    write("signed.npy", crate::npy("i1", "(2, 1)", &[1_i8, 2]));
    for (line, expected) in [
        ("distances bits.npy --metric hamming", "0.25\n0.75\n0.75\n"),
        (
            "distances bits.npy bits.npy --metric jaccard --rows 2: --precision f32",
            "0.75,0.75,0\n",
        ),
        ("distances named.csv --labels 0 --metric dice", "a,b,0.5\n"),
        (
            "neighbors bits.npy --metric hamming --nearest 1",
            "1\n0\n0\n",
        ),
        ("neighbors bits.npy --metric hamming --within 0.5", "0,1\n"),
    ] {
        assert_eq!(
            folder.on_cpu(&format!("{line} --bits")).out,
            expected,
            "{line}"
        );
    }
    for job in ["distances --bits", "neighbors --nearest 1 --bits"] {
        let usage = [
            ("bits.npy", "euclidean does not take packed bits"),
            (
                "bits.npy --metric r+1",
                "a formula does not take packed bits",
            ),
            ("--random 3x3 --metric hamming", "--random"),
        ];
        folder.assert_refuses(job, 2, &usage);
        let input = [
            ("signed.npy --metric hamming", "array of uint8"),
            ("large.csv --metric hamming", "row 1 has 256"),
            ("bits.npy one.csv --metric hamming", "the widths differ"),
        ];
        folder.assert_refuses(job, 1, &input);
    }
}

#[test]
fn a_memory_limit_changes_no_byte() {
    let folder = Folder::with(&[]);
    for (shape, file) in [("", "d.npy"), ("--square", "d.tsv")] {
        let [free, capped] = ["", "--memory 100K --threads 1"].map(|limit| {
            folder.distances(&format!("--random 601x30 {shape} {limit} -o {file}"));
            folder.read(file)
        });
        assert!(free == capped);
    }
    let text = String::from_utf8(folder.read("d.tsv")).unwrap();
    let diagonal = text
        .lines()
        .enumerate()
        .map(|(i, line)| (line.split('\t').nth(i), line.split('\t').count()));
    assert!(diagonal.eq([(Some("0"), 601); 601]));
}

#[test]
fn latitudes_in_degrees_get_a_note() {
    let folder = Folder::with(&[("poles.csv", "1.5708,0\n-1.5708,3\n")]);
    assert!(
        folder
            .distances("p.csv --metric haversine")
            .err
            .contains("row 1 is 3, which is past a pole")
    );
    assert_eq!(folder.distances("poles.csv --metric haversine").err, "");
}

#[test]
fn a_refusal_names_its_cause_and_leaves_files_alone() {
    let folder = Folder::with(&[("kept.csv", "old")]);
    for (line, status, part) in [
        (
            "p.csv --metric euclidian",
            2,
            "the nearest name is euclidean",
        ),
        ("p.csv --metric minkowski --set p=0", 2, "p must be above 0"),
        ("p.csv --set p=3", 2, "no parameter \"p\""),
        ("p.csv p.csv --square", 2, "--square"),
        ("p.csv --rows 2:1", 2, "0:100"),
        ("p.csv --rows 2:4", 1, "there are 3"),
        ("p.csv --rows 4:", 1, "there are 3"),
        ("p.csv --metric mahalanobis", 1, "singular"),
        ("p.csv --memory 1", 1, "needs at least"),
        #[cfg(unix)]
        (
            "--random 40000000x1 --square",
            1,
            "needs at least 3200000000000000 bytes",
        ),
    ] {
        let run = folder.run(&format!("distances --device cpu {line} -o kept.csv"));
        assert!(
            run.status == status && run.out.is_empty() && run.err.contains(part),
            "{line}: {run:?}"
        );
    }
    assert_eq!(folder.names(), ["kept.csv", "p.csv"]);
    assert_eq!(folder.read("kept.csv"), b"old");
}

#[test]
fn a_closed_pipe_ends_a_huge_matrix_at_once() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run =
        Folder::with(&[]).run_into("distances --random 2000000x2 --device cpu", writer.into());
    assert_eq!((run.status, &*run.err), (0, ""));
}

#[cfg(unix)]
#[test]
fn a_failed_or_interrupted_write_leaves_no_trace() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Command, Stdio};

    let folder = Folder::with(&[("kept.csv", "old")]);
    let start = |limit: &str| {
        let script =
            format!("{limit} exec \"$0\" distances --random 20000x2 --device cpu -o kept.csv");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script])
            .arg(crate::program())
            .current_dir(folder.0.path());
        // SAFETY: one call that is safe after a fork. A job in the background inherits Ctrl-C ignored.
        unsafe { shell.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
        shell.stderr(Stdio::piped()).spawn().unwrap()
    };
    let failed = start("ulimit -f 100;").wait_with_output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert!(
        failed
            .stderr
            .starts_with(b"error: cannot write kept.csv: File too large")
    );

    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut child = start("");
        let has_data = |name: &String| {
            fs::metadata(folder.0.path().join(name)).is_ok_and(|file| file.len() > 100)
        };
        while !folder.names().iter().any(has_data) {
            assert!(child.try_wait().unwrap().is_none());
        }
        // SAFETY: it signals only our own child, which has not been reaped.
        unsafe { libc::kill(child.id() as i32, signal) };
        let ended = child.wait_with_output().unwrap();
        assert_eq!(ended.status.signal(), Some(signal));
        assert!(ended.stderr.trim_ascii().starts_with(b"error: interrupted"));
    }

    assert_eq!(folder.names(), ["kept.csv", "p.csv"]);
    assert_eq!(folder.read("kept.csv"), b"old");
}
