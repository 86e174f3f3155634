//! The options that say where a job runs, and the clock and progress bar that watch it.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use tuplewise::{Backend, Device, Progress};

use crate::failure::{Failure, Result, note};

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Where to compute. "auto" takes a GPU if one is usable and the job repays starting it
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    #[arg(value_parser = parse_device)]
    device: Choice,

    /// CPU threads [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// A cap on working memory, such as 512M or 2G. The input is not counted
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// The type to compute in [default: the file's own float type, else f64; f32 for --random]
    #[arg(long, ignore_case = true)]
    pub precision: Option<Precision>,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Auto,
    Cpu,
    Cuda(usize),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

impl Running {
    pub fn device(&self) -> Result<Device> {
        let mut device = match self.device {
            Choice::Auto => Device::auto(),
            Choice::Cpu => Device::cpu(),
            Choice::Cuda(index) => Device::cuda(index)?,
        };
        if let Some(threads) = self.threads {
            device = device.with_threads(threads).map_err(Failure::usage)?;
            // Files are read on the global pool.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
            pool.build_global()
                .map_err(|error| Failure::Job(format!("cannot start the threads: {error}")))?;
        }
        if let Some(bytes) = self.memory {
            device = device.with_memory_limit(bytes);
        }
        Ok(device)
    }

    /// Says how to get the GPU, if the machine has one that this build cannot reach.
    pub fn mention_unused_gpu(&self) {
        const DRIVER_FILES: [&str; 4] = [
            "/proc/driver/nvidia/version",
            "/dev/nvidiactl",
            "/usr/lib/wsl/lib/libcuda.so.1",
            r"C:\Windows\System32\nvcuda.dll",
        ];
        if !cfg!(feature = "cuda")
            && self.device == Choice::Auto
            && DRIVER_FILES.iter().any(|file| Path::new(file).exists())
        {
            note(
                "this machine has an NVIDIA driver, but this build cannot use it; build with \
                 `--features cuda`, or pass --device cpu to silence this",
            );
        }
    }
}

fn parse_device(text: &str) -> std::result::Result<Choice, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(Choice::Auto),
        "cpu" => Ok(Choice::Cpu),
        "cuda" => Ok(Choice::Cuda(0)),
        other => {
            let index = other
                .strip_prefix("cuda:")
                .and_then(|index| index.parse().ok());
            index
                .map(Choice::Cuda)
                .ok_or("expected auto, cpu, cuda or cuda:N")
        }
    }
}

/// Bytes, with K, M, G and T as powers of 1024 however they are spelled.
fn parse_size(text: &str) -> std::result::Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = match &text[number.len()..] {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(1),
        "M" | "MB" | "MIB" => Some(2),
        "G" | "GB" | "GIB" => Some(3),
        "T" | "TB" | "TIB" => Some(4),
        _ => None,
    };
    match (number.trim().parse::<f64>(), power) {
        (Ok(count), Some(power)) if count >= 0.0 => Ok((count * 1024f64.powi(power)) as u64),
        _ => Err("expected a size such as 512M or 1.5G"),
    }
}

/// Times a job from when its back end is ready, and shows a bar once the job proves long.
pub struct Watch {
    activity: &'static str,
    started: Instant,
    computing: Duration,
    bar: Option<ProgressBar>,
    pub backend: Backend,
}

impl Watch {
    const QUIET_TIME: Duration = Duration::from_millis(500);

    pub fn new(activity: &'static str) -> Self {
        Self {
            activity,
            started: Instant::now(),
            computing: Duration::ZERO,
            bar: None,
            backend: Backend::Cpu,
        }
    }

    pub fn update(&mut self, progress: Progress) -> ControlFlow<()> {
        self.computing = progress.computing;
        if progress.done == 0 {
            self.started = Instant::now();
            self.backend = progress.backend;
        } else if let Some(bar) = &self.bar {
            bar.set_position(progress.done);
        } else if self.started.elapsed() > Self::QUIET_TIME {
            // `indicatif` draws on standard error, and only if that is a terminal.
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
            let bar = ProgressBar::new(progress.total)
                .with_style(style.expect("the template is valid"))
                .with_message(format!("{} on {}", self.activity, self.backend))
                .with_position(progress.done)
                .with_finish(ProgressFinish::AndClear);
            bar.reset_eta();
            self.bar = Some(bar);
        }
        ControlFlow::Continue(())
    }

    pub fn seconds(&self) -> f64 {
        self.computing.as_secs_f64()
    }

    /// Clears the bar, and gives the keys that `--json` always has.
    pub fn report(self) -> serde_json::Value {
        json!({ "device": self.backend.to_string(), "seconds": self.seconds() })
    }
}
