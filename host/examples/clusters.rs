//! Finds three clouds of points again, by average-linkage clustering of their distances.
//!
//! ```sh
//! cargo run --release --example clusters
//! ```

use kodama::{Method, linkage};
use tuplewise::{Device, Metric};

const POINTS: usize = 3000;
const CENTRES: [[f64; 2]; 3] = [[0.0, 0.0], [3.0, 0.0], [0.0, 5.0]];

fn main() -> tuplewise::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let points: Vec<[f64; 2]> = (0..POINTS)
        .map(|k| CENTRES[k % CENTRES.len()].map(|centre| centre + random.f64() - 0.5))
        .collect();

    // `kodama` takes the condensed order as it is, and works in place.
    let distances = Device::auto().distances(&points, Metric::Euclidean).run()?;
    let tree = linkage(&mut distances.into_vec(), POINTS, Method::Average);

    for step in tree.steps().iter().rev().take(4) {
        let [left, right] =
            [step.cluster1, step.cluster2].map(|cluster| tree.cluster_size(cluster));
        println!(
            "{left:4} and {right:4} points join at {:.3}",
            step.dissimilarity
        );
    }
    Ok(())
}
