//! A best-subset search: of 100 measured resistors, which six in parallel come nearest to 1,000 ohms? It tries all
//! 1.19 billion subsets, and stores none.
//!
//! ```sh
//! cargo run --release --example best_subset
//! ```

use tuplewise::{Device, Error, Formula};

const OHMS: f64 = 1000.0;

fn main() -> Result<(), Error> {
    // A drawer of parts from 2.2 to 22 kilohms. In parallel, their conductances add.
    let mut random = fastrand::Rng::with_seed(1);
    let drawer = Vec::from_iter((0..100).map(|_| (2200.0 * 10_f64.powf(random.f64())).round()));
    let conductances = Vec::from_iter(drawer.iter().map(|ohms| 1.0 / ohms));

    let device = Device::auto();
    let subsets = || device.product([&conductances]).combinations(6);
    let miss = Formula::new("abs((c0 + c1 + c2 + c3 + c4 + c5) * ohms - 1)")?.set("ohms", OHMS);
    let best = subsets().map(&miss).smallest(3)?;

    println!("the best of {} subsets:", subsets().row_count()?);
    let places = subsets().indices::<u8>();
    for (&number, miss) in best.numbers.iter().zip(&best.values) {
        let parts = Vec::from_iter(
            places
                .row(number)?
                .iter()
                .map(|&place| drawer[place as usize]),
        );
        println!("{parts:?} is off by {:.1e} ohms", miss * OHMS);
    }
    Ok(())
}
