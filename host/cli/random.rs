//! `--random`. Scripts rely on these exact points, so nothing here may ever change them.

use clap::Args;
use tuplewise_files::{FileFloat, Matrix};

use crate::failure::{Failure, Result};

#[derive(Args, Clone, Copy)]
#[group(skip)]
pub struct Random {
    /// N uniform points in the unit cube of D dimensions, instead of a file
    #[arg(id = "random", long, value_name = "NxD", value_parser = parse_shape)]
    #[arg(conflicts_with_all = ["file", "selection", "form"])]
    pub shape: Option<(usize, usize)>,

    /// Which random points
    #[arg(long, value_name = "S", default_value_t = 0, conflicts_with = "file")]
    pub seed: u64,
}

/// Reads `NxD`.
fn parse_shape(text: &str) -> std::result::Result<(usize, usize), &'static str> {
    let shape = text
        .split_once(['x', 'X'])
        .and_then(|(rows, width)| Some((rows.parse().ok()?, width.parse().ok()?)));
    shape
        .filter(|&(_, width)| width > 0)
        .ok_or("expected points x coordinates, such as 1000000x3")
}

/// Uniform points in the unit cube. Coordinate `k`, counting row by row, is the top 24 or 53 bits
/// of SplitMix64's output `k`, as a binary fraction.
pub fn points<T: FileFloat>((rows, width): (usize, usize), seed: u64) -> Result<Matrix<T>> {
    let mut values = Vec::new();
    let Some(count) = rows
        .checked_mul(width)
        .filter(|&count| values.try_reserve_exact(count).is_ok())
    else {
        return Err(Failure::Job(format!(
            "{rows} x {width} random coordinates do not fit in memory"
        )));
    };
    values.extend((0..count as u64).map(|k| {
        let bits = split_mix(seed, k) >> (64 - T::MANTISSA_DIGITS);
        T::rounded(bits as f64 / (1u64 << T::MANTISSA_DIGITS) as f64)
    }));
    Ok(Matrix::from_rows(values, (rows, width)))
}

fn split_mix(seed: u64, k: u64) -> u64 {
    let state = seed.wrapping_add((k + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
