//! What every subcommand's output keeps safe: spreadsheets, inputs, and earlier files.

use std::fs;

use crate::{Folder, POINTS};

#[test]
fn a_file_guards_every_formula_and_standard_output_only_calls() {
    let folder = Folder::with(&[]);
    let line = "product f=-O2,@bob,=A1,+f(x),-a|b,@s!A1,-3,-1e-3,-";
    let check = |options: &str, expected: &str, note: &str| {
        let run = folder.on_cpu(&format!("{line} {options}"));
        let text = match options.contains("-o") {
            true => String::from_utf8(folder.read("t.csv")).unwrap(),
            false => run.out,
        };
        assert_eq!(Vec::from_iter(text.lines()).join(" "), expected);
        assert!(
            run.err.contains(note) && run.err.contains("--verbatim") != note.is_empty(),
            "{}",
            run.err
        );
    };
    let as_typed = "f -O2 @bob =A1 +f(x) -a|b @s!A1 -3 -1e-3 -";
    check(
        "",
        "f -O2 @bob '=A1 '+f(x) '-a|b '@s!A1 -3 -1e-3 -",
        "4 cells",
    );
    check(
        "-o t.csv",
        "f '-O2 '@bob '=A1 '+f(x) '-a|b '@s!A1 -3 -1e-3 -",
        "6 cells",
    );
    check("--verbatim", as_typed, "");
    check("--verbatim -o t.csv", as_typed, "");

    let run = folder.on_cpu("product f=-O2,@bob");
    assert_eq!((&*run.out, &*run.err), ("f\n-O2\n@bob\n", ""));
    assert!(
        folder
            .on_cpu("product =A1,b 1:20000")
            .err
            .contains("20000 cells")
    );
}

#[test]
fn every_subcommand_counts_its_guarded_labels_and_takes_verbatim() {
    let folder = Folder::with(&[("l.csv", "k,=x\n=a,0\n-b,3\n")]);
    let labelled = "l.csv --header --labels 0";
    for line in [
        format!("pairs {labelled} --term distance --gradient"),
        format!("pairs {labelled} --term distance --per-point"),
        format!("distances {labelled} --square"),
        format!("neighbors {labelled} --nearest 1 --distances d.csv"),
        "unique l.csv --header".into(),
        "columns l.csv --header --by k".into(),
    ] {
        for options in ["", "-o t.csv", "--verbatim", "--verbatim -o t.csv"] {
            let run = folder.on_cpu(&format!("{line} {options}"));
            let files = ["t.csv", "d.csv"].map(|name| folder.0.path().join(name));
            let texts = files
                .iter()
                .filter_map(|file| fs::read_to_string(file).ok());
            let count = (run.out + &texts.collect::<String>()).matches('\'').count();
            files.iter().for_each(|file| _ = fs::remove_file(file));
            assert_eq!(
                count == 0,
                options.contains("--verbatim"),
                "{line} {options}"
            );
            assert_eq!(
                count > 0,
                run.err.contains(&format!("before {count} cell")),
                "{line}: {}",
                run.err
            );
        }
    }
    folder.on_cpu("histogram p.csv --bins 1 --range 0:1 --verbatim");
}

#[test]
fn no_name_of_an_input_can_be_an_output() {
    let folder = Folder::with(&[("w.csv", "1\n2\n3\n"), ("old.csv", "old")]);
    let path = |name| folder.0.path().join(name);
    for (name, link) in [
        ("p.csv", "p2.csv"),
        ("w.csv", "w2.csv"),
        ("old.csv", "old2.csv"),
    ] {
        fs::hard_link(path(name), path(link)).unwrap();
    }
    let (input, twice) = ("would replace the input", "two results would go to");
    folder.assert_refuses(
        "",
        2,
        &[
            ("distances - -o p.csv", input),
            ("distances p.csv -o p2.csv", input),
            ("distances w.csv p.csv -o p2.csv", input),
            (
                "pairs p.csv --term distance --weights w.csv -o w2.csv",
                input,
            ),
            ("histogram p.csv --edges w.csv -o w2.csv", input),
            ("histogram w.csv --edges - -o p.csv", input),
            ("neighbors - --nearest 1 --distances p2.csv", input),
            ("unique - --counts p.csv", input),
            ("columns - -o p2.csv", input),
            ("product @- --columns 0 -o p.csv", input),
            ("product @w.csv -o w2.csv", input),
            ("unique p.csv --counts old.csv --index old2.csv", twice),
            (
                "neighbors p.csv --nearest 1 --distances new.csv -o ./new.csv",
                twice,
            ),
        ],
    );
    assert_eq!(folder.read("p.csv"), POINTS.as_bytes());

    let printed = fs::File::create(path("old.csv")).unwrap();
    let run = folder.run_into("unique p.csv --counts old2.csv", printed.into());
    assert!(run.status == 2 && run.err.contains(twice), "{run:?}");
    // Standard input is that file too, but is not read.
    folder.on_cpu("distances w.csv -o p.csv");
}

/// The weights come through a pipe, which the command opens only once it has mapped the points.
#[cfg(unix)]
#[test]
fn an_input_that_shrinks_ends_the_job_with_a_message() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let points = crate::npy("f8", "(100000,)", &vec![1.0; 100_000]);
    // Whole pages are lost, or only the end of the last.
    for (length, goal) in [
        (128, "--per-point -o t.npy"),
        (128, ""),
        (points.len() - 8, "-o t.npy"),
        (points.len() - 8, ""),
    ] {
        let folder = Folder::with(&[]);
        let path = |name| folder.0.path().join(name);
        fs::write(path("x.npy"), &points).unwrap();
        assert!(
            Command::new("mkfifo")
                .arg(path("pipe"))
                .status()
                .unwrap()
                .success()
        );
        let line = format!(
            "pairs x.npy p.csv --columns 0 --term distance --weights pipe --device cpu {goal}"
        );
        let mut command = Command::new(crate::program());
        command
            .args(line.split_whitespace())
            .current_dir(folder.0.path());
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();

        let mut pipe = fs::File::options().write(true).open(path("pipe")).unwrap();
        let input = fs::File::options().write(true).open(path("x.npy")).unwrap();
        input.set_len(length as u64).unwrap();
        pipe.write_all("1\n".repeat(100_000).as_bytes()).unwrap();
        drop(pipe);
        let run = crate::Run::of(child.wait_with_output().unwrap());
        assert_eq!((run.status, &*run.out), (1, ""), "{line}: {run:?}");
        assert_eq!(
            run.err.matches("x.npy: the file shrank").count(),
            1,
            "{run:?}"
        );
        assert_eq!(folder.names(), ["p.csv", "pipe", "x.npy"]);
    }
}
