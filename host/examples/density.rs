//! Estimates the density that a sample was drawn from, with a Gaussian kernel. It takes the bandwidth with
//! which the other points best predict each one, and compares the estimate with the truth.
//!
//! ```sh
//! cargo run --release --example density
//! ```

use std::f64::consts::TAU;

use tuplewise::Device;
use tuplewise::reductions::Sum;
use tuplewise::terms::Gaussian;

const POINTS: usize = 10_000;
/// The centres and standard deviations of two equally likely clouds.
const CLOUDS: [([f64; 2], f64); 2] = [([-1.0, 0.0], 0.5), ([1.5, 0.0], 1.0)];

fn main() -> tuplewise::Result<()> {
    let device = Device::auto();
    let sample = device.upload(&draw())?;

    println!("bandwidth  mean log-likelihood");
    let mut best = (f64::NEG_INFINITY, f64::NAN);
    for bandwidth in (0..9).map(|k| 0.05 * 2_f64.powf(f64::from(k) / 2.0)) {
        // A point's sum leaves the point itself out.
        let others = device.pairs(&sample).per_point();
        let sums = others.reduce(Gaussian::new(bandwidth), Sum)?;
        let densities = sums.iter().map(|sum| sum / mass(POINTS - 1, bandwidth));
        let likelihood = densities.map(f64::ln).sum::<f64>() / POINTS as f64;
        println!("{bandwidth:9.3} {likelihood:20.4}");
        if likelihood > best.0 {
            best = (likelihood, bandwidth);
        }
    }

    let (_, bandwidth) = best;
    let places: Vec<_> = (-5..=8).map(|k| [0.5 * f64::from(k), 0.0]).collect();
    let to_sample = device.pairs_between(&places, &sample).per_point();
    let sums = to_sample.reduce(Gaussian::new(bandwidth), Sum)?;
    println!("\nalong y = 0, with a bandwidth of {bandwidth:.3}\n   x  estimate   truth");
    for (&place, sum) in places.iter().zip(sums) {
        let estimate = sum / mass(POINTS, bandwidth);
        println!(
            "{:4.1} {estimate:9.4} {:7.4}",
            place[0],
            true_density(place)
        );
    }
    Ok(())
}

/// The integral over the plane of so many Gaussians of height 1.
fn mass(count: usize, sigma: f64) -> f64 {
    count as f64 * TAU * sigma * sigma
}

fn true_density([x, y]: [f64; 2]) -> f64 {
    let of_cloud = |([centre_x, centre_y], sigma): ([f64; 2], f64)| {
        let deviations = (x - centre_x).hypot(y - centre_y) / sigma;
        (-deviations * deviations / 2.0).exp() / mass(CLOUDS.len(), sigma)
    };
    CLOUDS.into_iter().map(of_cloud).sum()
}

/// By the Box-Muller transform.
fn draw() -> Vec<[f64; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let point = |_| {
        let ([x, y], sigma) = CLOUDS[random.usize(..CLOUDS.len())];
        let radius = sigma * (-2.0 * (1.0 - random.f64()).ln()).sqrt();
        let (sine, cosine) = (TAU * random.f64()).sin_cos();
        [x + radius * cosine, y + radius * sine]
    };
    (0..POINTS).map(point).collect()
}
