//! Input just past each limit of `docs/limits.md` is refused at once, with little memory to spare.

// Elsewhere `ulimit -v` may do nothing, and a sparse file may take its whole size on the disk.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{Folder, npy, program};

/// The address space that the command gets, besides that of the arrays that it maps.
const SPARE_BYTES: u64 = 512 << 20;
/// A refusal takes a fraction of a second. The rest is for a busy machine.
const PATIENCE: Duration = Duration::from_secs(10);

/// Writes `start`, and then a hole, which reads as zeros and takes no room on the disk.
fn write_sparse(folder: &Folder, name: &str, start: &[u8], zeros: u64) {
    let path = folder.0.path().join(name);
    fs::write(&path, start).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_len(start.len() as u64 + zeros).unwrap();
}

/// Makes the zeros that a name such as `f4-100x3.npy` describes, and gives their size.
fn make_array(folder: &Folder, name: &str) -> Option<u64> {
    let (element, shape) = name.strip_suffix(".npy")?.split_once('-')?;
    let (rows, width) = shape.split_once('x')?;
    let factors = [&element[1..], rows, width].map(|text| text.parse::<u64>().unwrap());
    let bytes: u64 = factors.iter().product();
    let header = npy::<u8>(element, &format!("({rows}, {width})"), &[]);
    write_sparse(folder, name, &header, bytes);
    Some(bytes)
}

/// What is wrong with the refusal of this line, if anything.
fn fault(folder: &Folder, line: &str, status: i32, part: &str) -> Option<String> {
    let arrays = line.split(' ').filter_map(|word| make_array(folder, word));
    let cap = (SPARE_BYTES + arrays.sum::<u64>()) >> 10;
    let script = format!("ulimit -c 0 && ulimit -v {cap} && exec \"$0\" \"$@\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(program());
    shell.args(line.split(' ')).args(["--device", "cpu"]);
    if !line.contains("--threads") {
        shell.args(["--threads", "1"]);
    }
    let mut child = shell
        // glibc would reserve 64 MiB of the address space for each thread.
        .env("MALLOC_ARENA_MAX", "1")
        // Printing one must not hide the cause.
        .env("RUST_BACKTRACE", "1")
        .current_dir(folder.0.path())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();

    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if started.elapsed() > PATIENCE {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    let is_refused =
        output.status.code() == Some(status) && output.stdout.is_empty() && message.contains(part);
    let (ending, time) = (output.status, started.elapsed());
    (!is_refused).then(|| format!("{line:.100}: {ending} after {time:.1?}, with {message:?}"))
}

/// Each line must end with its status, and with its part of a message.
#[track_caller]
fn assert_refused(folder: &Folder, cases: &[(&str, i32, &str)]) {
    let faults: Vec<String> = cases
        .iter()
        .filter_map(|&(line, status, part)| fault(folder, line, status, part))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The sum of `count` copies of the pattern, each with its number in place of `#`.
fn sum_of(pattern: &str, count: usize) -> String {
    let terms = (0..count).map(|number| pattern.replace('#', &number.to_string()));
    terms.collect::<Vec<_>>().join("+")
}

#[test]
fn too_many_points_or_coordinates() {
    #[rustfmt::skip]
    let cases = [
        ("pairs f4-6074001001x1.npy --term distance", 1, "2^64 pairs"),
        ("distances f4-6074001001x1.npy", 1, "2^64 distances"),
        ("distances f4-4294967296x1.npy --square", 1, "2^64 distances"),
        ("pairs f4-2000000001x1.npy --term distance --per-point", 1, "up to 2000000000"),
        ("pairs f4-2000000001x1.npy --term distance --gradient", 1, "up to 2000000000"),
        ("pairs f4-2000000001x1.npy --term distance --cutoff 1", 1, "up to 2000000000"),
        ("pairs f4-2000000001x1.npy --term distance --box 1", 1, "up to 2000000000"),
        ("histogram f4-2000000001x1.npy --bins 1 --range 0:1", 1, "up to 2000000000"),
        ("neighbors f4-2000000001x1.npy --nearest 1", 1, "up to 2000000000"),
        ("neighbors f4-2000000001x1.npy --within 1", 1, "up to 2000000000"),
        ("pairs f4-1x2147483649.npy --term distance", 1, "the limit is 2^31"),
        ("histogram f4-1x2147483649.npy --bins 1 --range 0:1", 1, "the limit is 2^31"),
        ("distances f4-1x2147483649.npy", 1, "the limit is 2^31"),
        ("neighbors f4-1x2147483649.npy --within 1", 1, "the limit is 2^31"),
        ("distances f4-2x16777217.npy --metric seuclidean", 1, "the limit is 2^24"),
        ("distances f4-2x16777217.npy --metric jaccard", 1, "up to 2^24 columns"),
        ("distances f4-16386x16385.npy --metric mahalanobis", 1, "the limit is 2^14"),
        ("distances --random 3x3 --metric mahalanobis", 1, "more rows than columns"),
        ("distances --random 3x3 --metric haversine", 1, "two columns"),
    ];
    assert_refused(&Folder::with(&[]), &cases);
}

#[test]
fn options_and_values_out_of_range() {
    #[rustfmt::skip]
    let cases = [
        ("pairs p.csv --term gaussian --set sigma=0", 2, "above 0"),
        ("pairs p.csv --term inverse-distance --set softening=-1e-300", 2, "above 0"),
        ("pairs p.csv --term lennard-jones --set epsilon=-inf", 2, "finite"),
        ("pairs p.csv --term 3.5e38*r --precision f32", 1, "outside the range of f32"),
        ("distances p.csv --metric minkowski --set p=0", 2, "above 0"),
        ("pairs p.csv --term distance --box 0", 2, "above 0"),
        ("pairs p.csv --term distance --box 3.5e38 --precision f32", 2, "f32 cannot hold"),
        ("pairs p.csv --term distance --cutoff 0", 2, "above 0"),
        ("pairs p.csv --term distance --box 10,10,10,10 --cutoff 5.001", 2, "half the box's"),
        ("pairs p.csv --term distance --box 10 --cutoff 1e9", 2, "images"),
        ("neighbors p.csv --within 0", 2, "above 0"),
        ("neighbors p.csv --box 10,10,10,10 --within 5.001", 2, "half the box's"),
        ("neighbors p.csv --cell 10,0,3,10 --within 1e9", 2, "images"),
        ("neighbors p.csv --box 10,10,10,10 --within 25.001 --metric sqeuclidean", 2, "half the box's"),
        ("neighbors p.csv --nearest 0", 2, "1..=1024"),
        ("neighbors p.csv --nearest 1025", 2, "1..=1024"),
        ("neighbors p.csv --nearest 3", 1, "only 2 to choose from"),
        ("histogram p.csv --bins 0 --range 0:1", 2, "1 to 1048576"),
        ("histogram p.csv --bins 1048577 --range 0:1", 2, "1 to 1048576"),
        ("histogram p.csv --edges f8-1048578x1.npy", 1, "1 to 1048576"),
        ("histogram p.csv --bins 1 --range 0:1e9 --box 10 --rdf", 2, "images"),
        ("pairs inf.csv --term distance --cutoff 1", 1, "must be finite"),
        ("histogram inf.csv --bins 1 --range 0:1", 1, "must be finite"),
        ("neighbors inf.csv --nearest 1", 1, "must be finite"),
        ("pairs p.csv --term distance --threads 0", 2, "1 to 4096"),
        ("pairs p.csv --term distance --threads 4097", 2, "1 to 4096"),
    ];
    assert_refused(&Folder::with(&[("inf.csv", "0,0\ninf,1\n")]), &cases);
}

#[test]
fn products_and_tables_that_are_too_large() {
    #[rustfmt::skip]
    let cases = [
        ("product 0:1 --repeat 64", 1, "at most 2^64 - 1"),
        ("product a=0 --repeat 1048577", 1, "at most 1048576 lists"),
        ("product 0:18446744073709551615", 2, "at most 2^64 - 1"),
        ("product 1:2e38:1e38", 2, "at most 38 digits"),
        ("product 1e8:100000000.67108864:1e-8 --term c0", 1, "more than 67108864 values"),
        ("product 9007199254740993 --term c0", 1, "f64, which cannot hold"),
        ("product 16777217 --term c0 --precision f32", 1, "f32, which cannot hold"),
        ("unique u1-4000000001x1.npy", 1, "up to 4000000000"),
        ("unique u1-1x60000001.npy", 1, "the limit is 60000000"),
    ];
    assert_refused(&Folder::with(&[]), &cases);
}

#[test]
fn formulas_that_are_too_large() {
    let pairs = |term: String| format!("pairs --random 2x17 --term {term}");
    let long = pairs("r+".repeat(2048) + "r");
    let deep = pairs(format!("{}r{}", "(".repeat(65), ")".repeat(65)));
    let costly = pairs(sum_of("sin(r+#)", 163));
    let settings = sum_of(" --set k#=#.5", 33).replace('+', "");
    let tunable = pairs(sum_of("r*k#", 33) + settings.as_str());
    let wide_pair = pairs(sum_of("c#_i", 17));
    let wide_row = format!("product 0 --repeat 65 --term {}", sum_of("c#", 65));
    let cases = [
        (long.as_str(), 2, "at most 4096 characters"),
        (deep.as_str(), 2, "at most 64 deep"),
        (costly.as_str(), 2, "the limit is 6000"),
        (tunable.as_str(), 2, "at most 32 parameters"),
        (wide_pair.as_str(), 2, "at most 16 columns"),
        (wide_row.as_str(), 2, "at most 64 columns"),
        ("pairs f4-16777217x1.npy --term r+i", 1, "up to 2^24 points"),
    ];
    assert_refused(&Folder::with(&[]), &cases);
}

#[test]
fn files_that_are_too_large() {
    // The first rows settle a file's form, and the later ones take another path.
    let (rows, wide) = ("0,0\n".repeat(5000), "0,".repeat(2_000_000) + "0\n");
    let late = format!("{rows}{wide}");
    let folder = Folder::with(&[
        ("wide.csv", wide.as_str()),
        ("late_wide.csv", late.as_str()),
    ]);
    // Zeros at its very start would make it no text.
    write_sparse(&folder, "long.csv", &b"0,0\n".repeat(9), (64 << 20) + 1);
    write_sparse(&folder, "late_long.csv", rows.as_bytes(), (64 << 20) + 1);
    write_sparse(&folder, "header.npy", b"\x93NUMPY\x01\x00\x11\x27", 10_001);
    write_sparse(&folder, "cube.npy", &npy::<u8>("u1", "(1, 1, 1)", &[]), 1);
    write_sparse(&folder, "huge.xyz", b"999999999999\n\nH 0 0 0\n", 0);
    #[rustfmt::skip]
    let cases = [
        ("distances huge.xyz", 1, "the file ends after 1"),
        ("distances long.csv", 1, "limit of 64 MiB"),
        ("distances late_long.csv", 1, "limit of 64 MiB"),
        ("distances wide.csv", 1, "limit of 2000000 columns"),
        ("distances late_wide.csv", 1, "limit of 2000000 columns"),
        ("unique wide.csv", 1, "limit of 2000000 columns"),
        ("unique u1-1x2000001.npy --by 0:", 1, "limit of 2000000 columns"),
        ("distances header.npy", 1, "the limit is 10000"),
        ("distances cube.npy", 1, "dimensions"),
    ];
    assert_refused(&folder, &cases);
}

#[test]
fn a_quoted_row_that_is_too_long() {
    let lines = ("a".repeat(1023) + "\n").repeat(65_537 + 64);
    let text = format!("0,0\n\"{lines}\",1\n");
    let folder = Folder::with(&[("quoted.csv", text.as_str())]);
    assert_refused(&folder, &[("distances quoted.csv", 1, "64 MiB")]);
}

#[test]
fn a_shape_is_refused_before_its_values_are_copied_or_made() {
    #[rustfmt::skip]
    let cases = [
        ("neighbors u1-2000000001x1.npy --nearest 1", 1, "up to 2000000000"),
        ("pairs f4-2000000001x2.npy --term distance --weights 1 --per-point", 1, "up to 2000000000"),
        ("pairs f4-1x2147483649.npy --term r", 1, "the limit is 2^31"),
        ("unique u1-4000000001x2.npy --by 0", 1, "up to 4000000000"),
        ("columns u1-4000000001x2.npy --by 0", 1, "up to 4000000000"),
        ("histogram p.csv --edges f8-268435456x1.npy", 1, "1 to 1048576"),
        ("neighbors --random 2000000001x1 --nearest 1", 1, "up to 2000000000"),
        ("unique --random 4000000001x1", 1, "up to 4000000000"),
    ];
    assert_refused(&Folder::with(&[]), &cases);
}

#[test]
fn a_job_that_does_not_fit_gives_its_size() {
    #[rustfmt::skip]
    let cases = [
        ("pairs p.csv --term distance --memory 1K", 1, "the limit is 1024 bytes"),
        ("neighbors --random 1000000x1 --nearest 1024", 1, "8192000000 bytes"),
        ("product 0:1e12 --term c0 --smallest 100000000", 1, "2400000000 bytes"),
        ("columns u1-1x1000000000.npy", 1, "out of memory"),
    ];
    assert_refused(&Folder::with(&[]), &cases);
}

#[test]
fn a_file_within_the_limits_that_does_not_fit_is_an_error() {
    let cases = [(
        "pairs u1-1000000000x1.npy --term distance -o r.csv",
        1,
        "error: out of memory",
    )];
    let folder = Folder::with(&[]);
    assert_refused(&folder, &cases);
    assert_eq!(folder.names(), ["p.csv", "u1-1000000000x1.npy"]);
}

#[test]
fn the_most_threads_cost_a_small_job_next_to_nothing() {
    let started = std::time::Instant::now();
    let run = Folder::with(&[]).on_cpu("pairs p.csv --term distance --threads 4096");
    assert_eq!(run.out, "sum 30\n");
    assert!(started.elapsed().as_secs() < 3, "{:?}", started.elapsed());
}
