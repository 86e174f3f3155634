//! The manual's shell sessions print what it shows.

#![cfg(unix)]

use std::process::Command;
use std::{env, fs};

use regex_lite::Regex;

use crate::{Folder, Run, program};

macro_rules! included {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../", $path)))),*] };
}

const PAGES: [(&str, &str); 2] = included!("docs/command.md", "docs/files.md");
const SAMPLES: [(&str, &str); 6] = included!(
    "samples/atoms.csv",
    "samples/atoms.xyz",
    "samples/molecules.xyz",
    "samples/points.csv",
    "samples/sales.csv",
    "samples/silicon.xyz"
);

/// Without what depends on the machine: times, the last digits of sums, and a note on its GPU.
fn comparable(text: &str) -> String {
    let varying = Regex::new(r#""seconds":[^,]*|note: this machine has.*\n"#).unwrap();
    let decimal = Regex::new(r"\d+(\.\d+)?").unwrap();
    let rounded =
        |found: &regex_lite::Captures| format!("{:.11e}", found[0].parse::<f64>().unwrap());
    decimal
        .replace_all(&varying.replace_all(text, ""), rounded)
        .into_owned()
}

#[test]
fn every_session_prints_what_it_shows() {
    let folder = Folder::with(&[]);
    fs::create_dir(folder.0.path().join("samples")).unwrap();
    for (path, text) in SAMPLES {
        fs::write(folder.0.path().join(path), text).unwrap();
    }
    let path = format!(
        "{}:{}",
        program().parent().unwrap().display(),
        env::var("PATH").unwrap()
    );
    let mut faults = Vec::new();
    for (page, text) in PAGES {
        let sessions = text.split("```console\n$ ").skip(1);
        let steps = sessions.flat_map(|rest| rest.split("\n```").next().unwrap().split("\n$ "));
        let steps = Vec::from_iter(steps.map(|step| step.split_once('\n').unwrap_or((step, ""))));
        assert_eq!(steps.len(), text.matches("\n$ ").count(), "{page}");
        for (line, shown) in steps {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &format!("exec 2>&1; {line}")])
                .env("PATH", &path);
            let printed = Run::of(shell.current_dir(folder.0.path()).output().unwrap()).out;
            if comparable(&printed).trim_end() != comparable(shown) {
                faults.push(format!("{page}: {line}\n{printed}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
