//! The screened energy of a cube of rock salt, from a term that the library does not have.

use tuplewise::Device;
use tuplewise::reductions::Sum;
use yukawa::Yukawa;

const SIDE: usize = 32;

fn main() -> tuplewise::Result<()> {
    #[cfg(feature = "cuda")]
    let device = Device::cuda(0)?.with_kernels(tuplewise::include_kernels!(yukawa))?;
    #[cfg(not(feature = "cuda"))]
    let device = Device::cpu();

    let sites = (0..SIDE.pow(3)).map(|k| [k / SIDE / SIDE, k / SIDE % SIDE, k % SIDE]);
    let (ions, charges): (Vec<[f64; 3]>, Vec<f64>) = sites
        .map(|[x, y, z]| {
            (
                [x as f64, y as f64, z as f64],
                if (x + y + z) % 2 == 0 { 1.0 } else { -1.0 },
            )
        })
        .unzip();

    let energy = device
        .pairs(&ions)
        .weights(&charges)
        .reduce(Yukawa { k: 1.5 }, Sum)?;
    println!(
        "energy per ion: {:.9} on {device:?}",
        energy / ions.len() as f64
    );
    Ok(())
}
