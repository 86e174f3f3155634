//! The command under a real `mpirun`, on this machine.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::cloud::cloud;
use crate::lattice::SKEWED;
use crate::{Folder, Run, program};

/// The ranks run on the GPU, if this build reaches one.
fn device() -> &'static str {
    tuplewise::Device::gpus().map_or("cpu", |_| "cuda")
}

impl Folder {
    /// Each rank runs the shell's `prelude` first.
    fn start_ranks(&self, ranks: usize, prelude: &str, line: &str) -> Child {
        let script = format!("{prelude}\nexec \"$0\" \"$@\"");
        let mut mpirun = Command::new("mpirun");
        // Shared memory only, and a limit, so that a hang is a failure.
        mpirun.args([
            "--oversubscribe",
            "--bind-to",
            "none",
            "--quiet",
            "--timeout",
            "300",
        ]);
        mpirun.args([
            "--mca",
            "pml",
            "ob1",
            "--mca",
            "btl",
            "self,vader",
            "--mca",
            "oob_tcp_if_include",
            "lo",
        ]);
        // CI runs as root.
        mpirun
            .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
            .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        mpirun
            .args(["-n", &ranks.to_string(), "sh", "-c", &script])
            .arg(program());
        mpirun.args(line.split_whitespace());
        mpirun.args(
            (!line.contains("--device"))
                .then_some(["--device", device()])
                .into_iter()
                .flatten(),
        );
        mpirun
            .current_dir(self.0.path())
            .stdin(fs::File::open(self.0.path().join("p.csv")).unwrap());
        mpirun
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn on_ranks(&self, ranks: usize, prelude: &str, line: &str) -> Run {
        Run::of(
            self.start_ranks(ranks, prelude, line)
                .wait_with_output()
                .unwrap(),
        )
    }

    fn take(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.0.path().join(name);
        fs::read(&path)
            .ok()
            .inspect(|_| fs::remove_file(path).unwrap())
    }

    /// Each prints, notes and writes what one process does.
    fn assert_as_alone(&self, sizes: &[usize], lines: &[&str]) {
        let files = self.names();
        for line in lines {
            let (alone, written) = (
                self.run(&format!("{line} --device {}", device())),
                self.take("r.npy"),
            );
            assert!(
                alone.status == 0 && (written.is_some() || !alone.out.is_empty()),
                "{line}: {alone:?}"
            );
            for &size in sizes {
                let run = self.on_ranks(size, "", line);
                assert_eq!(
                    (run.status, &run.out, &run.err),
                    (0, &alone.out, &alone.err),
                    "{line} on {size}"
                );
                assert!(self.take("r.npy") == written, "{line} on {size}");
                assert_eq!(self.names(), files);
            }
        }
    }
}

#[test]
fn the_bits_are_those_of_one_process() {
    let lines = [
        "pairs --random 4001x3 --term inverse-distance --reduce sum,var,argmin",
        "pairs --random 3001x2 --term exp(-r) --box 1 --cutoff 0.1 --gradient -o r.npy",
        "histogram --random 3001x3 --bins 9 --range 0:1",
        "histogram --random 3001x3 --axis r-perp 0:1:5 --axis c0_i-c0_j -1:1:4",
        "product a=0:1:0.01 --repeat 3 --term sin(a0)*a1-a2 --reduce sum,var,argmax",
        "distances --random 1001x3 -o r.npy",
        "product 0:20 --repeat 4 --type u8 --rows 5: -o r.npy",
    ];
    Folder::with(&[]).assert_as_alone(&[1, 2, 3, 7], &lines);
}

#[test]
fn every_form_of_job_is_shared() {
    // From 65,536 points, a GPU takes each pair once for both its points.
    let count = if device() == "cuda" { 70_001 } else { 3001 };
    let per_point = format!("pairs --random {count}x2 --term gaussian --per-point -o r.npy");
    let lines = [
        &per_point,
        "pairs --random 999x2 --term distance --per-point --reduce mean,argmin",
        "pairs twice.csv --term inverse-distance",
        "pairs twice.csv --term gaussian --times twice.csv --reduce logsumexp --derivative points",
        "pairs --random 999x2 --term -r2 --per-point --reduce logsumexp",
        "pairs p.csv --term distance --reduce sum,argmax -o r.npy",
        "distances --random 501x3 --square --rows 7:400 -o r.npy",
        "product a=1:60 b=1:60 c=1:60 --where a^2+b^2==c^2 --count",
        "product a=1:60 b=1:60 c=1:60 --where a^2+b^2==c^2 --term a/c -o r.npy",
        "product a=1:60 b=1:60 --term abs(a-2*b) --smallest 40",
        "product a=1:60 b=1:60 --term a*b -o r.npy",
        "product a=1:30 --combinations 5 --term sin(a0*a4)-a2 --reduce sum,argmin",
        "product a=1:8 --permutations 6 --where a0<a5 -o r.npy",
    ];
    Folder::with(&[("twice.csv", "0\n1\n1\n")]).assert_as_alone(&[3], &lines);
}

#[test]
fn a_batch_of_cells_is_shared() {
    let frames = (0..40).map(|frame| SKEWED.frame(&cloud(frame * 3, frame as u64)));
    let lines = [
        "pairs f.xyz --term gaussian --cutoff 4 --reduce sum,argmin",
        "pairs f.xyz --term exp(-r) --cutoff 4 --gradient --virial -o r.npy",
        "histogram f.xyz --bins 9 --range 0:5 --rdf",
        "histogram f.xyz --bins 3 --range 0:5 --rdf --by species",
    ];
    Folder::with(&[("f.xyz", &String::from_iter(frames))]).assert_as_alone(&[3], &lines);
}

#[test]
fn more_ranks_than_tiles() {
    let lines = [
        "pairs p.csv --term distance",
        "histogram p.csv --bins 2 --range 0:20",
        "distances p.csv -o r.npy",
        "product 1,2 -o r.npy",
        "product a=1,2 --term a --largest 5",
    ];
    Folder::with(&[]).assert_as_alone(&[7], &lines);
}

#[test]
fn a_report_is_of_the_whole_job() {
    for (line, key, value) in [
        (
            "distances --random 100x2 --json",
            "shape",
            serde_json::json!([4950]),
        ),
        ("product a=0:99 --where a<70 --json", "count", 70.into()),
    ] {
        let run = Folder::with(&[]).on_ranks(3, "", line);
        let report: serde_json::Value = serde_json::from_str(&run.out).unwrap();
        assert_eq!(report[key], value);
    }
}

#[test]
fn other_jobs_run_on_rank_0() {
    let folder = Folder::with(&[]);
    for line in ["unique p.csv", "distances p.csv", "pairs - --term distance"] {
        let (alone, run) = (
            folder.run(&format!("{line} --device {}", device())),
            folder.on_ranks(3, "", line),
        );
        assert_eq!((run.status, &run.out), (0, &alone.out), "{run:?}");
        assert_eq!(
            run.err.matches("rank 0 runs the job alone").count(),
            1,
            "{run:?}"
        );
    }
}

#[test]
fn a_rank_that_fails_ends_the_job_with_its_message() {
    let folder = Folder::with(&[("r.npy", "old")]);
    fs::create_dir(folder.0.path().join("elsewhere")).unwrap();
    fs::write(folder.0.path().join("elsewhere/p.csv"), "0,0\n3,4\n9,13\n").unwrap();
    fs::write(folder.0.path().join("q.csv"), "0\n1\n").unwrap();
    let files = folder.names();
    let on_rank_2 = |action| format!("[ $OMPI_COMM_WORLD_RANK != 2 ] || {action}");
    for (prelude, line, status, part) in [
        (String::new(), "pairs p.csv --term gausian", 2, "gaussian"),
        (String::new(), "pairs p.csv --wrong", 2, "--wrong"),
        (
            String::new(),
            "pairs absent.csv --term distance",
            1,
            "absent.csv",
        ),
        (String::new(), "unique absent.csv", 1, "absent.csv"),
        (
            on_rank_2("cd elsewhere"),
            "pairs q.csv --term distance -o r.npy",
            1,
            "q.csv differs, or only one",
        ),
        (
            on_rank_2("cd elsewhere"),
            "pairs p.csv --term distance",
            1,
            "different inputs",
        ),
        (
            on_rank_2("cd elsewhere"),
            "distances p.csv -o r.npy",
            1,
            "different inputs",
        ),
        (
            on_rank_2("set -- \"$@\" --seed 1"),
            "pairs --random 9x2 --term r",
            2,
            "different arguments",
        ),
        // Its part starts past the limit, which leaves room for MPI's own files.
        (
            on_rank_2("ulimit -f 100000"),
            "distances --random 9000x2 -o r.npy",
            1,
            "rank 2: cannot write r.npy",
        ),
    ] {
        let run = folder.on_ranks(3, &prelude, line);
        let errors = Vec::from_iter(run.err.lines().filter(|line| line.starts_with("error: ")));
        assert!(
            run.status == status && run.out.is_empty() && errors.len() == 1,
            "{line}: {run:?}"
        );
        assert!(run.err.contains(part), "{line}: {run:?}");
        assert_eq!(
            (folder.names(), folder.read("r.npy")),
            (files.clone(), b"old".into()),
            "{line}"
        );
    }
}

#[test]
fn only_rank_0_needs_the_folder_of_a_merged_result() {
    let folder = Folder::with(&[]);
    fs::create_dir_all(folder.0.path().join("here/elsewhere")).unwrap();
    let prelude = "[ $OMPI_COMM_WORLD_RANK = 0 ] || cd here/elsewhere";
    let merged = folder.on_ranks(2, prelude, "pairs --random 9x2 --term r -o here/r.csv");
    assert!(
        merged.status == 0 && folder.take("here/r.csv").is_some(),
        "{merged:?}"
    );
}

#[test]
fn a_rank_that_is_killed_leaves_no_file() {
    for rank in [0, 1] {
        let folder = Folder::with(&[]);
        let prelude = format!("[ $OMPI_COMM_WORLD_RANK != {rank} ] || echo $$ > pid");
        // So slow that little is written. The file is sparse, and is this long once rank 1 has started.
        let line = "distances --random 8000x200 --metric minkowski --set p=1.7 --memory 1M --device cpu -o r.npy";
        let (mut mpirun, started) = (folder.start_ranks(2, &prelude, line), Instant::now());
        let has_started = |name: &String| {
            let file = fs::metadata(folder.0.path().join(name));
            name.starts_with(".tuplewise") && file.is_ok_and(|file| file.len() > 60_000_000)
        };
        while !folder.names().iter().any(has_started) {
            assert!(mpirun.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 300);
            std::thread::sleep(Duration::from_millis(10));
        }
        let pid = String::from_utf8(folder.take("pid").unwrap()).unwrap();
        // SAFETY: it signals only a rank of our own job, which is still running.
        unsafe { libc::kill(pid.trim().parse().unwrap(), libc::SIGKILL) };
        assert!(!mpirun.wait_with_output().unwrap().status.success());
        assert_eq!(folder.names(), ["p.csv"]);
    }
}
