//! Compiles a crate of [tuplewise](https://docs.rs/tuplewise) kernels to PTX, with rustc's own NVPTX
//! back end. It needs Rust 1.95 or later with the `rust-src` component, and nothing of CUDA.
//!
//! In the `build.rs` of an application whose terms are in the `no_std` crate `my-terms`:
//!
//! ```no_run
//! tuplewise_build::PtxBuilder::new("my-terms").build()?;
//! # Ok::<(), tuplewise_build::Error>(())
//! ```
//!
//! The application then embeds the result with `tuplewise::include_kernels!(my_terms)`.

mod barriers;
mod error;
mod messages;
mod ptx;
mod toolchain;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub use error::Error;
use messages::Artifacts;

/// How to compile one kernel crate.
#[derive(Clone, Debug)]
#[must_use = "nothing is compiled until `build` is called"]
pub struct PtxBuilder {
    crate_dir: PathBuf,
    arch: String,
    cfgs: Vec<String>,
    copy_to: Option<PathBuf>,
}

impl PtxBuilder {
    /// For the `no_std` library crate whose `Cargo.toml` is in this folder.
    pub fn new(crate_dir: impl AsRef<Path>) -> Self {
        Self {
            crate_dir: crate_dir.as_ref().into(),
            arch: "sm_70".into(),
            cfgs: Vec::new(),
            copy_to: None,
        }
    }

    /// The oldest GPU architecture to run on. The default, `sm_70`, is as fast on later ones.
    pub fn arch(mut self, arch: &str) -> Self {
        self.arch = arch.into();
        self
    }

    /// Sets `cfg(name = "value")` in the kernel crate, and not in its dependencies.
    pub fn cfg(mut self, name: &str, value: &str) -> Self {
        self.cfgs.push(format!("--cfg={name}={value:?}"));
        self
    }

    /// Writes the PTX to this file, in place of the one that `include_kernels!` reads.
    pub fn copy_to(mut self, path: impl AsRef<Path>) -> Self {
        self.copy_to = Some(path.as_ref().into());
        self
    }

    /// Compiles the crate and returns the path of its PTX. The compiler's messages go to standard
    /// error. In a build script, it also tells Cargo which sources to watch.
    pub fn build(self) -> Result<PathBuf, Error> {
        let manifest = self.crate_dir.join("Cargo.toml");
        let crate_dir = fs::metadata(&manifest)
            .and_then(|_| std::path::absolute(&self.crate_dir))
            .map_err(Error::io("find", &manifest))?;
        toolchain::check(&crate_dir)?;

        // A target folder of its own, as the Cargo that runs a build script holds the usual one.
        let out_dir = env::var_os("OUT_DIR").map(PathBuf::from);
        let target_dir = match &out_dir {
            Some(out_dir) => out_dir.join("tuplewise-build"),
            None => toolchain::target_dir(&crate_dir)?.join("tuplewise-build"),
        };
        // Cargo does not rewrite this file when nothing changed, so each build needs its own.
        let mut hasher = DefaultHasher::new();
        (&crate_dir, &self.arch, &self.cfgs).hash(&mut hasher);
        let emitted = target_dir.join(format!("{:016x}.s", hasher.finish()));

        let mut cargo = self.command(&crate_dir, &target_dir, &emitted);
        let output = cargo
            .output()
            .map_err(Error::io("run", cargo.get_program()))?;
        if !output.status.success() {
            return Err(Error::Compile {
                folder: self.crate_dir,
            });
        }
        let artifacts = Artifacts::from_messages(&output.stdout);
        if out_dir.is_some() {
            artifacts
                .local_sources
                .iter()
                .for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
        }

        let text = fs::read_to_string(&emitted).map_err(Error::io("read", &emitted))?;
        ptx::check(&text, &self.arch)?;
        if let Some(warning) = ptx::warning(&text) {
            match out_dir {
                Some(_) => println!("cargo::warning={warning}"),
                None => eprintln!("warning: {warning}"),
            }
        }
        let file_name = format!("{}.tuplewise.ptx", artifacts.library_name);
        let destination = self
            .copy_to
            .unwrap_or_else(|| out_dir.unwrap_or(target_dir).join(file_name));
        let text = ptx::with_explicit_truncation(&ptx::normalised(&text));
        fs::write(&destination, text).map_err(Error::io("write", &destination))?;
        Ok(destination)
    }

    fn command(&self, crate_dir: &Path, target_dir: &Path, emitted: &Path) -> Command {
        // Jump threading copies barriers and shuffles into branches, where they deadlock.
        let flags = format!(
            "-Ctarget-cpu={}\x1f-Zmir-enable-passes=-JumpThreading\x1f--cfg=tuplewise_build",
            self.arch
        );
        // Given here and not in a manifest, where they would also apply to the host's build.
        let profile = [
            "opt-level=3",
            "lto='fat'",
            "codegen-units=1",
            "panic='abort'",
            "debug=false",
            "debug-assertions=false",
            "overflow-checks=false",
            "incremental=false",
        ];
        let mut cargo = toolchain::cargo(crate_dir);
        cargo
            .args([
                "rustc",
                "--quiet",
                "--lib",
                "--release",
                "--crate-type=staticlib",
            ])
            .args(["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core"])
            .args(["--message-format=json-render-diagnostics", "--target-dir"])
            .arg(target_dir)
            .args(profile.map(|setting| format!("--config=profile.release.{setting}")))
            // The attribute lets a macro define entry points in a crate that enables no features.
            .args(["--", "-Zcrate-attr=feature(abi_ptx)"])
            .arg(format!("--emit=asm={}", emitted.display()))
            .args(&self.cfgs)
            .env("RUSTC_BOOTSTRAP", "1")
            // In a build script Cargo sets this form, which overrides RUSTFLAGS.
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            // Under `cargo clippy`, this is clippy.
            // It overrides the profile, and incremental code is larger and slower.
            .env_remove("CARGO_INCREMENTAL")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .stderr(Stdio::inherit());
        cargo
    }
}
