//! The check for NaN and infinity, the range of magnitudes, and `add_scaled`.

use equipment::{Precision, devices, on_every_device};
use tuplewise::internal::PointSteps;
use tuplewise::{Backend, Device, Error, Table};

use super::{in_each_layout, random};

const SHAPES: [(usize, usize); 6] = [(1, 1), (1, 7), (130, 1), (5501, 3), (3, 1400), (23_001, 3)];

on_every_device!(
    the_first_cell_that_is_not_finite_is_named<T>,
    the_range_of_magnitudes_is_found<T>,
    steps_are_fused_in_any_layouts<T>,
    empty_tables_pass<T>,
);

fn the_first_cell_that_is_not_finite_is_named<T: Precision + PointSteps>(device: &Device) {
    for (rows, width) in SHAPES {
        let mut values = random::<T>(rows * width, 1);
        values[0] = T::nearest(T::GREATEST);
        in_each_layout(device, &values, width, |table| {
            T::check_finite(device, table).unwrap()
        });
        // Each is before the last by rows, and the second is after the first by columns.
        let last = rows * width - 1;
        let places = [last + 1 - width, last.saturating_sub(width), 0];
        for (place, bad) in places
            .into_iter()
            .zip([f64::NAN, f64::NEG_INFINITY, f64::INFINITY])
        {
            values[place] = T::nearest(bad);
            let (row, column) = (place / width, place % width);
            let expected = format!("points must be finite, and value {column} of row {row} is");
            in_each_layout(device, &values, width, |table| {
                let message = T::check_finite(device, table).unwrap_err().to_string();
                assert!(message.contains(&expected), "{message}: {expected}");
            });
        }
    }
}

fn the_range_of_magnitudes_is_found<T: Precision + PointSteps>(device: &Device) {
    for (rows, width) in SHAPES {
        let mut values = random::<T>(rows * width, 2);
        let last = values.len() - 1;
        for (place, value) in [
            (0, 2.5),
            (last, -3.0),
            (last / 3, 0.0),
            (last / 4, -T::LEAST / 8.0),
            (last / 2, f64::NEG_INFINITY),
            (last / 5, f64::NAN),
        ] {
            values[place] = T::nearest(value);
            let magnitudes = values.iter().map(|&value| Into::<f64>::into(value).abs());
            let magnitudes = magnitudes.filter(|&size| size > 0.0 && size.is_finite());
            let expected =
                [f64::min, f64::max].map(|pick| magnitudes.clone().reduce(pick).unwrap_or(0.0));
            in_each_layout(device, &values, width, |table| {
                assert_eq!(T::magnitudes(device, table).unwrap(), expected)
            });
        }
    }
}

fn steps_are_fused_in_any_layouts<T: Precision>(device: &Device) {
    let fused = |base: f64, step: f64| match size_of::<T>() {
        4 => T::nearest(libm::fmaf(0.3, step as f32, base as f32).into()),
        _ => T::nearest(libm::fma(0.3, step, base)),
    };
    for (rows, width) in SHAPES {
        let (base, step) = (random::<T>(rows * width, 3), random::<T>(rows * width, 4));
        let expected: Vec<T> = (base.iter().zip(&step))
            .map(|(&base, &step)| fused(base.into(), step.into()))
            .collect();
        in_each_layout(device, &base, width, |base| {
            in_each_layout(device, &step, width, |step| {
                let sums = device.add_scaled(base, 0.3, step).unwrap();
                let is_on_host = |table: &Table<T>| table.backend() == Backend::Cpu;
                assert_eq!(is_on_host(&sums), is_on_host(base) && is_on_host(step));
                assert_eq!((sums.rows(), sums.strides()), (rows, Some((width, 1))));
                assert_eq!(sums.into_vec().unwrap(), expected);
            })
        });
    }
}

fn empty_tables_pass<T: Precision + PointSteps>(device: &Device) {
    for shape in [(0, 3), (3, 0), (0, 0)] {
        let empty = Table::<T>::from_strides(&[], shape, (0, 0)).unwrap();
        for table in [device.upload(&empty).unwrap(), empty] {
            T::check_finite(device, &table).unwrap();
            assert_eq!(T::magnitudes(device, &table).unwrap(), [0.0; 2]);
            let sums = device.add_scaled(&table, 2.0, &table).unwrap();
            assert_eq!((sums.rows(), sums.width()), shape);
        }
    }
}

#[test]
fn bad_steps_are_refused_with_the_reason() {
    let (cpu, wide, tall) = (Device::cpu(), [[1.0_f32, 2.0]], [1.0_f32, 2.0]);
    let elsewhere = devices::emulator().upload(&wide).unwrap();
    for (sums, reason) in [
        (
            cpu.add_scaled(&wide, 1.0, &tall),
            "the step has 2 rows of width 1",
        ),
        (cpu.add_scaled(&wide, 1e39, &wide), "f32 cannot hold"),
        (cpu.add_scaled(&wide, 1.0, &elsewhere), "another device"),
    ] {
        let message = sums.unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn a_step_keeps_to_the_memory_limit() {
    for (device, least) in [(Device::cpu(), 16), (devices::emulator(), 32)] {
        let base = device.upload(&[1.0, 2.0]).unwrap();
        let within =
            |limit| (device.clone().with_memory_limit(limit)).add_scaled(&base, 2.0, &[3.0, 4.0]);
        assert_eq!(within(least).unwrap().into_vec().unwrap(), [7.0, 10.0]);
        assert!(
            matches!(within(least - 1), Err(Error::MemoryLimit { needed, .. }) if needed == least)
        );
    }
}
