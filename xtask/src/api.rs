//! Records the public API of each published crate, so that no change to one goes unseen.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::output_of;

/// Each crate's package, and its folder.
const CRATES: [(&str, &str); 3] = [
    ("tuplewise", "host"),
    ("tuplewise-gpu", "gpu"),
    ("tuplewise-build", "builder"),
];

pub fn record(check: bool) -> Result<()> {
    // A folder of its own, as the unstable flag would make Cargo compile the usual one again.
    let mut rustdoc = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    rustdoc
        .args([
            "doc",
            "--lib",
            "--no-deps",
            "--all-features",
            "--target-dir=target/api",
        ])
        .args(CRATES.map(|(package, _)| format!("--package={package}")))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json");
    output_of(&mut rustdoc)?;

    for (package, folder) in CRATES {
        let json = format!("target/api/doc/{}.json", package.replace('-', "_"));
        let api = public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .build()?;
        // Flags that no stable program can name.
        let is_noise = |line: &str| {
            ["Freeze", "UnsafeUnpin", "StructuralPartialEq"]
                .iter()
                .any(|name| line.contains(name))
        };
        let lines = api.items().map(|item| format!("{item}\n"));
        let now: String = lines.filter(|line| !is_noise(line)).collect();

        let path = format!("{folder}/public-api.txt");
        if !check {
            fs::write(&path, now).with_context(|| format!("cannot write {path}"))?;
            continue;
        }
        let before = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
        let only_in = |one: &str, other: &str, sign| {
            let lines = one
                .lines()
                .filter(|line| !other.lines().any(|known| known == *line));
            lines
                .map(|line| format!("{sign} {line}\n"))
                .collect::<String>()
        };
        ensure!(
            before == now,
            "{path} is stale. A line that goes breaks users' programs; for new ones, run `cargo xtask api`\n{}{}",
            only_in(&before, &now, '-'),
            only_in(&now, &before, '+')
        );
    }
    Ok(())
}
