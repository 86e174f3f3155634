//! Sums -1/r over the pairs of a million random points in the unit square.
//!
//! ```sh
//! cargo run --release --example potential                  # a minute or more on a laptop
//! cargo run --release --example potential --features cuda
//! ```
//!
//! An argument sets another number of points.

use std::error::Error;
use std::time::Instant;

use tuplewise::Device;
use tuplewise::reductions::{Count, Sum};
use tuplewise::terms::InverseDistance;

fn main() -> Result<(), Box<dyn Error>> {
    let count = std::env::args()
        .nth(1)
        .map_or(Ok(1_000_000), |count| count.parse())?;
    let mut random = fastrand::Rng::with_seed(1);
    // Drawn in f64, as the 2^23 values of `Rng::f32` make two of a million points coincide too often.
    let points: Vec<[f32; 2]> = (0..count)
        .map(|_| [random.f64() as f32, random.f64() as f32])
        .collect();

    let start = Instant::now();
    let (pairs, sum) = Device::auto()
        .pairs(&points)
        .reduce(InverseDistance::new(), (Count, Sum))?;
    println!(
        "sum of -1/r over {pairs} pairs: {:e}, in {:.2?} with start-up",
        -sum,
        start.elapsed()
    );

    let expected = 4.0 * 1_f64.asinh() - 4.0 / 3.0 * (2_f64.sqrt() - 1.0);
    println!(
        "mean: {:.5}; for infinitely many points it is {:.5}",
        -sum / pairs as f64,
        -expected
    );
    Ok(())
}
