//! Runs functions that the library does not have: on the GPU with `--features cuda`, and else on the CPU.

use functions::{GearError, Lorentzian, SmoothMaximum, WithVirial, Yukawa};
use tuplewise::Device;
use tuplewise::reductions::Sum;
use tuplewise::terms::Distance;

const SIDE: usize = 10;

fn main() -> tuplewise::Result<()> {
    #[cfg(feature = "cuda")]
    let device = Device::cuda(0)?.with_kernels(tuplewise::include_kernels!(functions))?;
    #[cfg(not(feature = "cuda"))]
    let device = Device::cpu();
    println!("{device:?}");

    // A cube of rock salt.
    let sites = (0..SIDE.pow(3)).map(|k| [k / SIDE / SIDE, k / SIDE % SIDE, k % SIDE]);
    let ion = |[x, y, z]: [usize; 3]| {
        (
            [x as f64, y as f64, z as f64],
            if (x + y + z) % 2 == 0 { 1.0 } else { -1.0 },
        )
    };
    let (ions, charges): (Vec<[f64; 3]>, Vec<f64>) = sites.map(ion).unzip();
    let (yukawa, count) = (Yukawa { k: 1.5 }, ions.len() as f64);

    let energy = device
        .pairs(&ions)
        .attributes(&charges)
        .reduce(yukawa, Sum)?;
    println!("energy per ion: {:.9}", energy / count);

    let [_, virial] = device
        .pairs(&ions)
        .attributes(&charges)
        .reduce_each(WithVirial(yukawa), Sum)?;
    println!("virial per ion: {:.9}", virial / count);

    let matrix = device.distances(&ions[..3], Lorentzian).run()?;
    println!(
        "Lorentzian distances of the first three: {:.6?}",
        matrix.values()
    );

    let smooth = SmoothMaximum { sharpness: 100.0 };
    let diameter = smooth.result(device.pairs(&ions).fold(Distance, smooth)?);
    let sides = device.columns(&ions).fold(smooth)?;
    let sides: Vec<f64> = sides.into_iter().map(|sum| smooth.result(sum)).collect();
    println!("smooth diameter: {diameter:.6}, and sides: {sides:.6?}");

    let teeth: Vec<u8> = (12..=60).collect();
    let trains = device
        .product([&teeth])
        .repeat(4)
        .map(GearError { ratio: 1.0 / 6.931 });
    let best = trains.smallest(1)?;
    println!(
        "the gears nearest to 1 : 6.931: {:?}, off by {:.3e}",
        &best.rows[0], best.values[0]
    );
    Ok(())
}
