//! Histograms as a terminal shows them.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use crate::Folder;

impl Folder {
    /// What a histogram prints on a terminal of this width.
    fn on_terminal(&self, width: u16, options: &str) -> String {
        let size = libc::winsize {
            ws_row: 24,
            ws_col: width,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let mut ends = (0, 0);
        // SAFETY: the pointers are valid or null, and nothing else owns the two new descriptors.
        let [mut screen, terminal] = unsafe {
            assert_eq!(
                libc::openpty(&mut ends.0, &mut ends.1, null_mut(), null(), &size),
                0
            );
            [ends.0, ends.1].map(|end| File::from_raw_fd(end))
        };
        let reader = std::thread::spawn(move || {
            let mut shown = Vec::new();
            // A terminal ends with an error.
            screen.read_to_end(&mut shown).unwrap_err();
            String::from_utf8(shown).unwrap().replace('\r', "")
        });
        let run = self.run_into(
            &format!("histogram {options} --device cpu"),
            terminal.into(),
        );
        assert_eq!(run.status, 0, "{options}: {run:?}");
        reader.join().unwrap()
    }
}

#[test]
fn a_terminal_gets_bars_that_fit_its_width() {
    let folder = Folder::with(&[("w.txt", "1\n2\n-1\n")]);
    let on_terminal =
        |options: &str| folder.on_terminal(38, &format!("p.csv --bins 3 --range 0:24 {options}"));
    let (short, long) = ("█".repeat(10), "█".repeat(20));
    assert_eq!(
        on_terminal(""),
        format!(
            "low  high  count\n  0     8      1  {short}\n  8    16      2  {long}\n 16    24      0\n"
        )
    );
    let (plus, minus) = ("█".repeat(8), "░".repeat(12));
    let weighted = on_terminal("--weights w.txt");
    assert!(
        weighted.contains(&format!(
            "1       2  {plus}\n  8    16      2      -3  {minus}\n"
        )),
        "{weighted}"
    );
    assert!(on_terminal("--json").starts_with('{'));
}

#[test]
fn one_axis_by_kinds_keeps_its_bars() {
    let folder = Folder::with(&[("k.csv", "k,x\nÅ,0\nÅ,1\nb,2\n")]);
    assert_eq!(
        folder.on_terminal(44, "k.csv --by k --bins 1 --range 0:2"),
        "\
kind_i  kind_j  low  high  count
     b       b    0     2      0
     b       Å    0     2      2  ██████████
     Å       Å    0     2      1  █████
"
    );
}

#[test]
fn two_axes_are_a_shaded_grid() {
    let folder = Folder::with(&[("x.csv", "0\n1\n2\n3\n4\n"), ("w.txt", "1\n1\n1\n1\n-9\n")]);
    let line = "x.csv --axis r 0:4:2 --axis c0_i 0:4:2";
    assert_eq!(
        folder.on_terminal(60, line),
        "\
count by r (down) and c0_i (across)
0 to 2 │▒▒▒▒▒▒▒▒▒▒▒▒
2 to 4 │██████░░░░░░
       └┬─────┬─────┬
        0     2     4
· 0   ░ up to 1   ▒ up to 2   ▓ up to 3   █ up to 5
"
    );
    let weighted = folder.on_terminal(60, &format!("{line} --weights w.txt"));
    assert!(
        weighted.starts_with("weight by")
            && weighted.contains("│------------\n")
            && weighted.contains("- down to -15"),
        "{weighted}"
    );
}

#[test]
fn a_grid_is_merged_to_fit() {
    let folder = Folder::with(&[]);
    for width in [30, 47, 80, 200] {
        let shown = folder.on_terminal(
            width,
            "--random 60x3 --axis r 0.01:2:120:log --axis mu 0:1:333",
        );
        let words = Vec::from_iter(shown.split_whitespace()).join(" ");
        assert!(
            words.contains("a row adds up 3 bins; a column adds up"),
            "{shown}"
        );
        let fits = |line: &str| line.chars().count() <= usize::from(width.max(40));
        assert!(
            shown.lines().all(fits) && shown.matches('│').count() == 40,
            "{shown}"
        );
    }
}

#[test]
fn few_groups_have_a_grid_each_and_many_share_one() {
    let folder = Folder::with(&[("k.csv", "two,five,x\nH,1,0\nO,2,1\nH,3,2\nH,4,3\nO,5,4\n")]);
    let line = "k.csv --columns x --axis r 0:4:2 --axis x_i 0:4:2";
    let few = folder.on_terminal(200, &format!("{line} --by two"));
    let titles = few.lines().filter(|line| line.contains(" with "));
    assert!(titles.eq(["H with H", "H with O", "O with O"]), "{few}");
    let many = folder.on_terminal(200, &format!("{line} --by five"));
    let (caption, grid) = many.split_once('\n').unwrap();
    assert!(
        caption.contains("all 15 pairs of kinds are added up"),
        "{many}"
    );
    assert!(folder.on_terminal(200, line).ends_with(grid), "{many}");
}
