//! Melts a crystal of Lennard-Jones atoms in a periodic box, and checks that energy is conserved.
//! Positions, velocities and forces stay on the GPU, if there is one. Units are the potential's own.
//!
//! ```sh
//! cargo run --release --example molecular_dynamics
//! cargo run --release --example molecular_dynamics --features cuda -- 40
//! ```
//!
//! The argument is the number of cells along a side. Each has four atoms.

use std::error::Error;

use tuplewise::{Device, Formula, Table};

const DENSITY: f64 = 0.8;
const TEMPERATURE: f64 = 2.0;
const CUTOFF: f64 = 2.5;
const TIME_STEP: f64 = 0.003;
const STEPS: usize = 500;
const STEPS_IN_A_REPORT: usize = 50;
/// The change in an atom's energy that counts as a failure.
const GREATEST_DRIFT: f64 = 2e-3;

fn main() -> Result<(), Box<dyn Error>> {
    let cells = std::env::args().nth(1).map_or(Ok(7), |text| text.parse())?;
    let spacing = (4.0 / DENSITY).cbrt();
    let (atoms, side) = (crystal(cells, spacing), cells as f64 * spacing);
    let count = atoms.len() as f64;

    let (device, potential) = (Device::auto(), shifted_force()?);
    let gradient_at = |positions: &Table<f64>| {
        let pairs = device.pairs(positions).periodic(&[side]).cutoff(CUTOFF);
        pairs.gradient_resident(&potential)
    };
    let mut positions = device.upload(&atoms)?;
    let mut velocities = device.upload(&thermal_velocities(atoms.len()))?;
    let mut gradient = gradient_at(&positions)?;

    println!("{count} atoms on {}", positions.backend());
    println!("step  temperature  potential      total");
    let (mut first_total, mut drift) = (None, 0.0_f64);
    for step in 0..=STEPS {
        if step > 0 {
            // Velocity Verlet. The force is minus the gradient.
            velocities = device.add_scaled(&velocities, -TIME_STEP / 2.0, &gradient.derivatives)?;
            positions = device.add_scaled(&positions, TIME_STEP, &velocities)?;
            gradient = gradient_at(&positions)?;
            velocities = device.add_scaled(&velocities, -TIME_STEP / 2.0, &gradient.derivatives)?;
        }
        if step % STEPS_IN_A_REPORT == 0 {
            let components = velocities.clone().into_vec()?;
            let kinetic = components.iter().map(|v| v * v).sum::<f64>() / (2.0 * count);
            let (temperature, potential) = (kinetic / 1.5, gradient.sum / count);
            let total = kinetic + potential;
            println!("{step:4} {temperature:12.4} {potential:10.5} {total:10.5}");

            let change = (total - *first_total.get_or_insert(total)).abs();
            if change.is_nan() || change > GREATEST_DRIFT {
                return Err(format!("an atom's energy has changed by {change:.1e}").into());
            }
            drift = drift.max(change);
        }
    }
    println!("an atom's energy changed by at most {drift:.1e}");
    Ok(())
}

/// The potential less its tangent at the cutoff, so that neither energy nor force jumps there.
fn shifted_force() -> tuplewise::Result<Formula> {
    let sixth = CUTOFF.powi(-6);
    Ok(
        Formula::new("4 * (r2^-6 - r2^-3) - level - slope * (r - cutoff)")?
            .set("level", 4.0 * sixth * (sixth - 1.0))
            .set("slope", -24.0 * sixth * (2.0 * sixth - 1.0) / CUTOFF)
            .set("cutoff", CUTOFF),
    )
}

/// A face-centred cubic lattice.
fn crystal(cells: usize, spacing: f64) -> Vec<[f64; 3]> {
    let side = 2 * cells;
    let sites = (0..side.pow(3)).map(|k| [k % side, k / side % side, k / (side * side)]);
    sites
        .filter(|[x, y, z]| (x + y + z) % 2 == 0)
        .map(|site| site.map(|step| step as f64 * spacing / 2.0))
        .collect()
}

/// Uniform, with the temperature's variance. Collisions soon make them normal.
fn thermal_velocities(count: usize) -> Vec<[f64; 3]> {
    let mut random = fastrand::Rng::with_seed(1);
    let range = (12.0 * TEMPERATURE).sqrt();
    (0..count)
        .map(|_| [(); 3].map(|()| range * (random.f64() - 0.5)))
        .collect()
}
