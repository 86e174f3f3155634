//! Angles at the origin, which are counted as chords between the points' directions.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::quantities::{FindDirections, LONGEST_CHORD};
use tuplewise_gpu::math::vector::Scalar;

use crate::data::place::{Place, strided};
use crate::primitives::traversal::systems::run_step;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

/// More than a chord can be off by.
pub(super) fn rounding<T: Scalar>() -> f64 {
    6.0 / (1_u64 << T::MANTISSA_BITS) as f64
}

/// The edges in degrees, as chords that never fall.
pub(super) fn chords<T: Scalar>(edges: &[f64]) -> Vec<f64> {
    let chord = |(number, &degrees): (usize, &f64)| {
        let is_last = number + 1 == edges.len();
        // Only such angles can lie exactly between points that floats hold. A bin is not to lose them to rounding.
        let slack = f64::from(degrees % 15.0 == 0.0) * rounding::<T>();
        match degrees {
            ..0.0 => -1.0,
            0.0..=180.0 => {
                let chord = 2.0 * (degrees / 2.0).to_radians().sin();
                (chord + if is_last { slack } else { -slack }).max(0.0)
            }
            _ => LONGEST_CHORD,
        }
    };
    let mut chords = Vec::from_iter(edges.iter().enumerate().map(chord));
    for number in (1..chords.len()).rev() {
        chords[number - 1] = chords[number - 1].min(chords[number]);
    }
    chords
}

/// Where these tables are gone through: where they lie, unless the device is a GPU.
fn place_of<'d, T>(device: &'d Device, tables: &[&Table<T>]) -> Result<Place<'d>> {
    let gpu = device.gpu_for(tables.iter().filter_map(|table| table.resident()), false)?;
    Ok(gpu.map_or(Place::Cpu(&device.cpu), Place::Gpu))
}

/// The directions of each table's points, which have three finite coordinates, and the memory that those take.
pub(super) fn directions<T: Simd>(
    device: &Device,
    tables: &[&Table<T>],
) -> Result<(Vec<Table<'static, T>>, u64)> {
    let place = place_of(device, tables)?;
    let bytes = tables.iter().map(|table| table.bytes()).sum::<u64>();
    device.spare_memory(
        bytes
            + tables
                .iter()
                .map(|table| place.bytes_to_fetch(table))
                .sum::<u64>(),
    )?;
    let of_table = |table: &&Table<T>| {
        let directions = place.allocate(3 * table.rows() as u64)?;
        // SAFETY: there is room for each row's direction.
        unsafe { find(place, table, directions.global(), Global::NONE)? };
        Ok(directions.into_table((table.rows(), 3)))
    };
    Ok((tables.iter().map(of_table).collect::<Result<_>>()?, bytes))
}

/// The least and the greatest distance from the origin of such points, other than 0.
pub(super) fn radii<T: Simd>(device: &Device, tables: &[&Table<T>]) -> Result<[f64; 2]> {
    let place = place_of(device, tables)?;
    let extremes = place.zeros::<f64>(2)?;
    for table in tables {
        device.spare_memory(place.bytes_to_fetch(table))?;
        // SAFETY: there are two zeros.
        unsafe { find(place, table, Global::NONE, extremes.global())? };
    }
    let found = extremes.read(0..2)?;
    Ok([found[1].recip().min(found[0]), found[0]])
}

/// # Safety
/// The addresses are at this place, and as [`FindDirections`] says for the table.
unsafe fn find<T: Simd>(
    place: Place,
    table: &Table<T>,
    directions: Global<T>,
    extremes: Global<f64>,
) -> Result<()> {
    if table.rows() == 0 {
        return Ok(());
    }
    let points = place.fetch(table)?;
    let step = FindDirections {
        points: strided(&points),
        directions,
        extremes,
    };
    // SAFETY: the table is at this place, and the caller guarantees the rest.
    unsafe { run_step(place, step, table.rows() as u32) }
}
