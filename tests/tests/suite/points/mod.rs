//! Single passes over a set of points: checks, steps, and the order along a curve.

mod cells;
mod curve;

use equipment::Precision;
use tuplewise::{Device, Table};

/// Calls `check` with the table of these rows in each layout, on the host and uploaded.
fn in_each_layout<T: Precision>(
    device: &Device,
    values: &[T],
    width: usize,
    mut check: impl FnMut(&Table<T>),
) {
    let rows = values.len() / width;
    let by_columns: Vec<T> = (0..values.len())
        .map(|place| values[place % rows * width + place / rows])
        .collect();
    let with_gaps: Vec<T> = (values.iter())
        .flat_map(|&value| [value, T::nearest(f64::NAN)])
        .collect();
    let dense = [
        Table::from_rows(values, width),
        Table::from_strides(&by_columns, (rows, width), (1, rows)),
    ];
    for table in dense.map(Result::unwrap) {
        check(&table);
        check(&device.upload(&table).unwrap());
    }
    check(&Table::from_strides(&with_gaps, (rows, width), (2 * width, 2)).unwrap());
    check(&Table::from_row_slices(values.chunks(width)).unwrap());
}

fn random<T: Precision>(count: usize, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count)
        .map(|_| T::nearest(2.0 * rng.f64() - 1.0))
        .collect()
}

#[test]
fn the_kernels_are_intact() {
    let names = [
        "add_scaled_f32",
        "add_scaled_f64",
        "find_bounds_f32",
        "find_bounds_f64",
        "find_runs_u32",
        "find_runs_u64",
        "make_keys_f32",
        "make_keys_f64",
        "shift_f32",
        "shift_f64",
        "survey_f32",
        "survey_f64",
        "take_rows_f32",
        "take_rows_f64",
    ];
    crate::ptx::assert_intact(
        include_str!("../../../../host/ptx/points.ptx"),
        &names.map(|name| (name, 0)),
    );
}
