//! The `tuplewise` command, as a shell runs it.

mod axes;
mod batches;
mod cells;
mod choices;
mod cloud;
mod columnar;
mod columns;
mod conditions;
mod distances;
mod failures;
mod gradient;
mod gzip;
mod histogram;
mod images;
mod key_files;
mod kinds;
mod lattice;
mod limits;
mod magnitudes;
mod manual;
#[cfg(feature = "mpi")]
mod mpi;
mod neighbors;
mod operator;
mod output;
mod pair_formulas;
mod pairs;
mod parquet_output;
mod per_point;
mod periodic;
mod product;
mod product_formulas;
mod rows;
mod terminal;
mod unique;
mod words;

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

/// Three points whose distances are 5, 15 and 10.
const POINTS: &str = "0,0\n3,4\n9,12\n";

/// The command, found at run time so that the tests can be copied to another machine with it.
fn program() -> PathBuf {
    let name = format!("tuplewise{}", env::consts::EXE_SUFFIX);
    let tests = env::current_exe().unwrap();
    let nearby = tests.ancestors().skip(1).take(2);
    env::var_os("CARGO_BIN_EXE_tuplewise")
        .map(PathBuf::from)
        .into_iter()
        .chain(nearby.map(|folder| folder.join(&name)))
        .find(|path| path.is_file())
        .expect("`tuplewise` is beside this program or in the folder above")
}

/// A `.npy` file as NumPy writes it.
fn npy<T: bytemuck::Pod>(element: &str, shape: &str, values: &[T]) -> Vec<u8> {
    let header = format!("{{'descr': '<{element}', 'fortran_order': False, 'shape': {shape}, }}");
    let header = format!("{header:117}\n");
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        header.as_bytes(),
        bytemuck::cast_slice(values),
    ]
    .concat()
}

/// A folder of files to run the command in.
struct Folder(TempDir);

#[derive(Debug)]
struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    fn of(output: Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            status: output.status.code().unwrap(),
            out,
            err,
        }
    }
}

impl Folder {
    /// It always has `p.csv`, which is also the command's standard input.
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("p.csv", POINTS)].iter().chain(files) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn run(&self, line: &str) -> Run {
        self.run_into(line, Stdio::piped())
    }

    fn run_into(&self, line: &str, out: Stdio) -> Run {
        let output = Command::new(program())
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .stdin(fs::File::open(self.0.path().join("p.csv")).unwrap())
            .stdout(out)
            .output()
            .unwrap();
        Run::of(output)
    }

    /// A run on the CPU, with this text as its standard input.
    fn piped(text: impl AsRef<[u8]>, line: &str) -> Run {
        let folder = Self::with(&[]);
        fs::write(folder.0.path().join("p.csv"), text).unwrap();
        folder.run(&format!("{line} - --device cpu"))
    }

    /// For each text and line: the run must succeed with this output, and have this part of a note.
    #[track_caller]
    fn assert_gives(cases: &[(&str, &str, &str, &str)]) {
        let fault = |&(text, line, out, note): &(&str, &str, &str, &str)| {
            let run = Self::piped(text, line);
            let is_right = run.status == 0 && run.out == out && run.err.contains(note);
            (!is_right).then(|| format!("{:?} {line}: {run:?}", &text[..text.len().min(200)]))
        };
        let faults = Vec::from_iter(cases.iter().filter_map(fault));
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    /// A run that must succeed. On the CPU, so that it says the same on any machine.
    #[track_caller]
    fn on_cpu(&self, line: &str) -> Run {
        let run = self.run(&format!("{line} --device cpu"));
        assert_eq!(run.status, 0, "{line}: {run:?}");
        run
    }

    #[track_caller]
    fn report(&self, line: &str) -> Value {
        serde_json::from_str(&self.on_cpu(&format!("{line} --json")).out).unwrap()
    }

    /// Each line must end with this status and with its part of a message, and leave no file.
    #[track_caller]
    fn assert_refuses(&self, job: &str, status: i32, cases: &[(&str, &str)]) {
        let before = self.names();
        for (line, part) in cases {
            let run = self.run(&format!("{job} {line} --device cpu"));
            // The usage below a message of clap's names every option.
            let message = run.err.split("Usage:").next().unwrap();
            assert!(
                run.status == status && run.out.is_empty() && message.contains(part),
                "{line}: {run:?}"
            );
            assert_eq!(self.names(), before, "{line}");
        }
    }

    #[track_caller]
    fn pairs(&self, line: &str) -> Run {
        self.on_cpu(&format!("pairs {line}"))
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        self.report(&format!("pairs {line}"))
    }

    #[track_caller]
    fn assert_sum(&self, line: &str, expected: f64) {
        let sum = self.json(line)["sum"].as_f64().unwrap();
        assert!(
            (sum / expected - 1.0).abs() < 1e-13,
            "{line}: {sum}, not {expected}"
        );
    }
}

#[test]
fn every_help_ends_with_examples() {
    for line in [
        "--help",
        "pairs --help",
        "pairs -h",
        "distances --help",
        "histogram --help",
        "neighbors --help",
        "product --help",
        "product 0:1 -h",
        "unique --help",
        "columns --help",
        "devices --help",
        "completions --help",
    ] {
        let run = Folder::with(&[]).run(line);
        let (_, examples) = run.out.split_once("\nExamples:\n").unwrap();
        assert!(
            run.status == 0
                && examples
                    .lines()
                    .all(|line| line.starts_with("  tuplewise ")),
            "{run:?}"
        );
    }
}

#[test]
fn devices_lists_the_cpu_and_then_gpus_or_why_there_are_none() {
    let run = Folder::with(&[]).run("devices");
    let lines: Vec<&str> = run.out.lines().collect();
    assert!(
        run.status == 0 && lines[0].starts_with("cpu ") && lines[1].starts_with("cuda"),
        "{run:?}"
    );
    assert_eq!(run.out.contains("--features cuda"), !cfg!(feature = "cuda"));
}

#[cfg(not(feature = "cuda"))]
#[test]
fn devices_of_a_build_without_cuda_fall_to_the_cpu() {
    use tuplewise::{Backend, Device, Error, Table, reductions::Sum, terms::Distance};

    for error in [Device::cuda(0).unwrap_err(), Device::gpus().unwrap_err()] {
        assert!(matches!(error, Error::NoGpu { .. }));
        assert!(error.to_string().contains("--features cuda"));
    }
    let (device, mut backend) = (Device::auto(), None);
    let many = Table::from_strides(&[1.0_f32], (1_000_000, 1), (0, 0)).unwrap();
    let pairs = device.pairs(many).progress(|progress| {
        backend = Some(progress.backend);
        std::ops::ControlFlow::Break(())
    });
    assert!(matches!(pairs.reduce(Distance, Sum), Err(Error::Cancelled)));
    assert_eq!(backend, Some(Backend::Cpu));
}

#[cfg(unix)]
#[test]
fn bash_completes_subcommands_and_options() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(tuplewise "$@") COMP_CWORD=$#
        _tuplewise tuplewise "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    for (words, completed) in [("his", "histogram\n"), ("pairs --per", "--per-point\n")] {
        let mut bash = Command::new("bash");
        let bash = bash
            .args(["-c", script])
            .arg(program())
            .args(words.split(' '));
        assert_eq!(Run::of(bash.output().unwrap()).out, completed);
    }
    for shell in ["zsh", "fish", "PowerShell"] {
        let run = Folder::with(&[]).run(&format!("completions {shell}"));
        assert!(run.status == 0 && run.out.contains("per-point"), "{shell}");
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for line in [
        "pairs p.csv --term distance --device cpu",
        "pairs p.csv --term distance --per-point --device cpu",
        "pairs p.csv --term distance --gradient --device cpu",
        "histogram p.csv --bins 2 --range 0:20 --device cpu",
        "neighbors p.csv --within 20 --device cpu",
        "devices",
        "completions bash",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Folder::with(&[]).run_into(line, writer.into());
        assert_eq!((run.status, &*run.err), (0, ""));
    }
}
