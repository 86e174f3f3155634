//! Gzipped input, as the system's `gzip` writes it.

#![cfg(unix)]

use std::process::Command;

use crate::columnar::ALIKE;
use crate::{Folder, POINTS, npy};

fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let folder = Folder::with(&[]);
    folder.put("plain", bytes);
    let mut gzip = Command::new("gzip");
    let status = gzip.arg(folder.0.path().join("plain")).status();
    assert!(status.unwrap().success());
    folder.read("plain.gz")
}

#[test]
fn any_kind_of_file_can_be_gzipped() {
    let folder = Folder::with(&[]);
    let (start, end) = POINTS.split_at(5);
    for (name, bytes) in [
        ("p.csv.gz", gzipped(POINTS)),
        (
            "members.gz",
            [gzipped(start), gzipped(end), gzipped("")].concat(),
        ),
        (
            "p.npy.gz",
            gzipped(npy("u1", "(3, 2)", &[0_u8, 0, 3, 4, 9, 12])),
        ),
        // Only its name says that this is XYZ.
        (
            "p.XYZ.gz",
            gzipped("3\nthree fine atoms\nH 0 0 0\nH 3 4 0\nH 9 12 0\n"),
        ),
    ] {
        folder.put(name, bytes);
        folder.assert_sum(&format!("{name} --term distance"), 30.0);
    }
    folder.put("p.csv", gzipped(POINTS));
    folder.assert_sum("- --term c0_i+r", 33.0);
    folder.put("p.csv", gzipped(ALIKE[0].1));
    folder.assert_prints(&[("unique - --columns run", "run\n0\n1\n2\n")]);
}

#[test]
fn damaged_and_swollen_files_are_refused() {
    let folder = Folder::with(&[]);
    let text = String::from_iter((0..3000).map(|row| format!("{row},{}\n", row * row)));
    let array = npy("u1", "(2,)", &[1_u8, 2]);
    for whole in [gzipped(text), gzipped(array)] {
        let mut wrong_sum = whole.clone();
        wrong_sum[whole.len() - 6] ^= 1;
        for bytes in [
            &whole[..whole.len() / 2],
            &whole[..whole.len() - 1],
            &wrong_sum,
        ] {
            folder.put("p.csv", bytes);
            folder.assert_refuses("columns - -o c.csv", 1, &[("", "gzip data is truncated")]);
        }
    }
    folder.put("p.csv", gzipped([&[b'a'; 257][..], b"ustar\0"].concat()));
    folder.assert_refuses("unique -", 1, &[("", "tar archive")]);

    folder.put(
        "p.csv",
        gzipped(format!("1,{}\n", "w".repeat(999)).repeat(2000)),
    );
    folder.assert_refuses("columns - -o c.csv", 1, &[("--memory 1M", "unpacking it")]);
    folder.assert_prints(&[("columns - --memory 2M", "sum\n2000\n")]);
}

#[test]
fn text_is_written_gzipped_if_its_name_says_so() {
    let folder = Folder::with(&[]);
    for (job, name) in [
        ("product a=0:300 b=0:300", "o.csv"),
        ("product a=0:9 --where a>9", "o.csv"),
        ("pairs p.csv --term distance", "o.TSV"),
        ("unique p.csv --counts c.csv.gz", "o.tsv"),
    ] {
        folder.on_cpu(&format!("{job} -o {name}"));
        folder.on_cpu(&format!("{job} -o {name}.gz"));
        let mut gzip = Command::new("gzip");
        let path = folder.0.path().join(format!("{name}.gz"));
        let unpacked = gzip.arg("-dc").arg(path).output().unwrap();
        assert!(unpacked.status.success(), "{job}");
        assert_eq!(unpacked.stdout, folder.read(name), "{job}");
    }
    folder.assert_prints(&[("columns c.csv.gz", "sum\n3\n")]);
    folder.assert_refuses("unique p.csv", 2, &[("-o o.npy.gz", "must end in")]);
}
