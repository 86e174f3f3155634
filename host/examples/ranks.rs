//! One job across the ranks of an MPI program. It prints the same for any number of them.
//!
//! ```sh
//! cargo build --release --features mpi --example ranks
//! mpirun -n 4 target/release/examples/ranks
//! ```

use tuplewise::mpi::{self, Threading, traits::Communicator};
use tuplewise::reductions::{ArgMin, Sum};
use tuplewise::terms::{Distance, InverseDistance};
use tuplewise::{Bins, Device};

fn main() -> tuplewise::Result<()> {
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts");
    let world = universe.world();
    let device = Device::for_rank(&world)?;

    // Every rank has all the points.
    let mut random = fastrand::Rng::with_seed(1);
    let points: Vec<[f64; 3]> = (0..8000).map(|_| [(); 3].map(|()| random.f64())).collect();

    let pairs = || device.pairs(&points).across(&world);
    let energy = pairs().reduce(InverseDistance::new(), Sum)?;
    let nearest = pairs().reduce(Distance, ArgMin)?;
    let histogram = device.histogram(&points, &Bins::linear(4, 0.0..=0.2)?);
    let counts = histogram.across(&world).run()?.counts;

    // Every rank has the results too.
    if world.rank() == world.size() - 1 {
        println!("energy {energy}, nearest pair {nearest:?}, counts {counts:?}");
    }
    Ok(())
}
