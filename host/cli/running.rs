//! The options that say where a job runs, and the clock and progress bar that watch it.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use tuplewise::internal::{
    DeviceChoice, Team, parse_device, parse_size, threads_for_one_of, threads_to_start,
};
use tuplewise::{Backend, Device, Progress};

use crate::failure::{Failure, Result, note};
use crate::ranks;

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Where to compute. "auto" takes a GPU if one is usable and the job repays starting it
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    #[arg(value_parser = parse_device)]
    device: DeviceChoice,

    /// CPU threads [default: one a core, which ranks divide among them]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// A cap on working memory, such as 512M or 2G. The input is not counted, but what it unpacks to is
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// The type to compute in [default: the file's own float type, else f64; f32 for --random]
    #[arg(long, ignore_case = true)]
    pub precision: Option<Precision>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

impl Running {
    pub fn device(&self) -> Result<Device> {
        let on_machine = ranks::on_machine();
        let turn = on_machine.map_or(0, |(turn, _)| turn);
        let mut device = match self.device {
            DeviceChoice::Auto => Device::auto_in_turn(turn),
            DeviceChoice::Cpu => Device::cpu(),
            DeviceChoice::Cuda(Some(index)) => Device::cuda(index)?,
            // Ranks take a machine's GPUs in turn.
            DeviceChoice::Cuda(None) => Device::cuda(turn % Device::gpus()?.len().max(1))?,
        };
        let shared = on_machine.map(|(_, ranks)| threads_for_one_of(ranks));
        if let Some(threads) = self.threads.or(shared) {
            device = device.with_threads(threads).map_err(Failure::usage)?;
            // Files are read on the global pool.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads_to_start(threads));
            pool.build_global()
                .map_err(|error| Failure::Job(format!("cannot start the threads: {error}")))?;
        }
        if let Some(bytes) = self.memory {
            device = device.with_memory_limit(bytes);
            tuplewise_files::set_memory_limit(bytes);
        }
        Ok(device)
    }

    /// Runs a job `again` in f64, if it left the range of f32 and nobody asked for that type.
    pub fn or_in_f64(&self, outcome: Result<()>, again: impl FnOnce() -> Result<()>) -> Result<()> {
        match outcome {
            Err(Failure::OutOfRange(what)) if self.precision.is_none() => {
                note(format_args!("computing in f64, as {what}"));
                again()
            }
            outcome => outcome,
        }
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
            && self.device == DeviceChoice::Auto
            && DRIVER_FILES.iter().any(|file| Path::new(file).exists())
        {
            note(
                "this machine has an NVIDIA driver, but this build cannot use it; build with \
                 `--features cuda`, or pass --device cpu to silence this",
            );
        }
    }
}

/// Times a job from when its back end is ready, and shows a bar once the job proves long.
pub struct Watch {
    activity: &'static str,
    started: Instant,
    computing: Duration,
    bar: Option<ProgressBar>,
    /// The ranks that each run a part of the job as one of their own.
    team: Team<'static>,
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
            team: Team::default(),
            backend: Backend::Cpu,
        }
    }

    /// For this rank's part of a job, which stops if another rank fails.
    pub fn of_a_part(activity: &'static str) -> Self {
        Self {
            team: ranks::team(),
            ..Self::new(activity)
        }
    }

    /// Waits for the other parts, and takes the time of the slowest.
    pub fn join_parts(&mut self) -> Result<()> {
        let seconds = self.team.gather(vec![self.seconds()])?;
        self.computing = Duration::from_secs_f64(seconds.into_iter().fold(0.0, f64::max));
        Ok(())
    }

    pub fn update(&mut self, progress: Progress) -> ControlFlow<()> {
        if self.team.poll().is_err() {
            return ControlFlow::Break(());
        }
        self.computing = progress.computing;
        if progress.done == 0 {
            self.started = Instant::now();
            self.backend = progress.backend;
        } else if let Some(bar) = &self.bar {
            bar.set_length(progress.total);
            bar.set_position(progress.done);
        } else if self.started.elapsed() > Self::QUIET_TIME && ranks::is_first() {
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

    pub fn clear_bar(&mut self) {
        self.bar = None;
    }

    pub fn seconds(&self) -> f64 {
        self.computing.as_secs_f64()
    }

    /// Clears the bar, and gives the keys that `--json` always has.
    pub fn report(self) -> serde_json::Value {
        json!({ "device": self.backend.to_string(), "seconds": self.seconds() })
    }
}
