//! The Cargo and rustc that will compile a crate, and whether they can.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Error;

pub(crate) const TESTED_VERSION: &str = "1.95";

pub(crate) fn cargo(crate_dir: &Path) -> Command {
    tool("CARGO", "cargo", crate_dir)
}

pub(crate) fn check(crate_dir: &Path) -> Result<(), Error> {
    let rustc = |argument| output(tool("RUSTC", "rustc", crate_dir).arg(argument));
    check_version(&rustc("--version")?)?;
    check_source(Path::new(&rustc("--print=sysroot")?))
}

/// Where Cargo builds the crate for the host.
pub(crate) fn target_dir(crate_dir: &Path) -> Result<PathBuf, Error> {
    let metadata = output(cargo(crate_dir).args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap_or_default();
    metadata["target_directory"]
        .as_str()
        .map(PathBuf::from)
        .ok_or_else(|| Error::Compile {
            folder: crate_dir.into(),
        })
}

/// Of a version such as `1.95.0` or `7.2`.
pub(crate) fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

fn check_version(version: &str) -> Result<(), Error> {
    let number = version.strip_prefix("rustc ").and_then(major_and_minor);
    if number >= major_and_minor(TESTED_VERSION) {
        Ok(())
    } else {
        Err(Error::UntestedCompiler {
            version: version.into(),
        })
    }
}

fn check_source(sysroot: &Path) -> Result<(), Error> {
    let source = sysroot.join("lib/rustlib/src");
    if source.join("rust/library/core").is_dir() {
        Ok(())
    } else {
        Err(Error::MissingRustSrc { folder: source })
    }
}

/// The program that Cargo names in `variable`, so that a build script uses the toolchain running it.
fn tool(variable: &str, default: &str, crate_dir: &Path) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or(default.into()));
    command.current_dir(crate_dir);
    command
}

fn output(command: &mut Command) -> Result<String, Error> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .map_err(Error::io("run", command.get_program()))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_older_compilers_are_refused_and_by_name() {
        for version in ["1.95.1", "1.96.0", "1.97.0-nightly", "1.100.0", "2.0.0"] {
            assert!(check_version(&format!("rustc {version} (0123abcde 2026-05-01)")).is_ok());
        }
        for other in [
            "rustc 1.94.1 (0123abcde 2026-03-25)",
            "rustc 1.9.0",
            "gccrs",
        ] {
            assert!(
                check_version(other)
                    .unwrap_err()
                    .to_string()
                    .contains(other)
            );
        }
    }

    #[test]
    fn missing_source_comes_with_the_remedy() {
        let sysroot = tempfile::tempdir().unwrap();
        let message = check_source(sysroot.path()).unwrap_err().to_string();
        assert!(
            message.contains("rustup component add rust-src"),
            "{message}"
        );

        std::fs::create_dir_all(sysroot.path().join("lib/rustlib/src/rust/library/core")).unwrap();
        assert!(check_source(sysroot.path()).is_ok());
    }
}
