//! `--term`.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum TermName {
    /// r
    Distance,
    /// r^2
    SquaredDistance,
    /// 1 / sqrt(r^2 + softening^2)
    InverseDistance,
    /// exp(-r^2 / (2 sigma^2))
    Gaussian,
    /// 4 epsilon ((sigma/r)^12 - (sigma/r)^6)
    LennardJones,
}
