//! Tables too large for the emulator, or for an emulated CPU.

use equipment::{assert_within, devices, gpu_test};
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, ArgMin, Max, Sum, Var};
use tuplewise::{Device, Table};

use super::by_key::{Order, skewed_keys};
use super::reference::{Asked, Value};
use super::sample::{Layout, Sample};

fn f32_sums_do_not_stall(device: &Device) {
    let rows = vec![[1.0_f32, 3.0]; 17_000_000];
    let sums = device.columns(&rows).reduce(Sum).unwrap();
    assert_eq!(sums, [17_000_000.0, 51_000_000.0]);
}

#[test]
fn f32_sums_do_not_stall_on_the_cpu() {
    devices::cpus().for_each(|device| f32_sums_do_not_stall(&device));
}

#[test]
fn f32_sums_do_not_stall_on_the_emulator() {
    f32_sums_do_not_stall(&devices::emulator());
}

#[test]
fn bands_and_threads_of_a_wide_table() {
    let sample = Sample::<f32>::random(4_500, 1_100, &mut Rng::with_seed(1));
    let layouts = [Layout::ByRows, Layout::ByColumns, Layout::RowsWithGaps];
    let expected = sample.check(&Device::cpu(), &layouts);
    let device = Device::cpu().with_threads(7).unwrap();
    assert_eq!(sample.reduce(&device, Layout::ByRows, Asked::ALL), expected);
}

/// Enough rows for several threads to list them.
fn many_rows_by_key(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let sample = Sample::<f32>::random(600_001, 2, random);
    for (count, order) in [(3, Order::First), (300_000, Order::Sorted)] {
        let keys = skewed_keys(sample.rows, count, random);
        sample.check_by(device, &Layout::UPLOADED, &keys, order);
    }
}

#[test]
fn many_rows_by_key_on_the_cpu() {
    many_rows_by_key(&Device::cpu().with_threads(5).unwrap());
}

gpu_test! {
    fn many_rows_by_key_on_the_gpu() {
        many_rows_by_key(&devices::gpu());
    }

    /// The sort has more tiles than a block adds up at once.
    fn millions_of_rows_by_key_on_the_gpu() {
        let (random, rows) = (&mut Rng::with_seed(4), 9_000_001);
        let keys = skewed_keys(rows, 5_000_000, random);
        let values = Vec::from_iter((0..rows).map(|_| random.i32(..)));
        let mut sums = vec![None; 5_000_000];
        let mut firsts = Vec::new();
        for (&key, &value) in keys.iter().zip(&values) {
            *sums[key as usize].get_or_insert_with(|| {
                firsts.push(key);
                0
            }) += i128::from(value);
        }
        let found = devices::gpu().columns((&values,)).by(&keys).reduce(Sum).unwrap();
        assert!(found.values.0.into_iter().eq(firsts.iter().filter_map(|&key| sums[key as usize])));
        assert!(found.keys.into_vec().unwrap() == firsts);
    }

    fn f32_sums_do_not_stall_on_the_gpu() {
        f32_sums_do_not_stall(&devices::gpu());
    }

    /// Past the size from which tables are staged in pinned memory, in several pieces.
    fn the_gpu_has_the_bits_of_the_cpu() {
        fn of_shape<T: Value>(rows: usize, width: usize) {
            let sample = Sample::<T>::random(rows, width, &mut Rng::with_seed(2));
            let expected = sample.reduce(&Device::cpu(), Layout::ByRows, Asked::ALL);
            for layout in [Layout::ByRows, Layout::ByColumns].into_iter().chain(Layout::UPLOADED) {
                assert_eq!(sample.reduce(&devices::gpu(), layout, Asked::ALL), expected);
            }
        }
        of_shape::<f32>(7_000_001, 3);
        of_shape::<f64>(17_001, 1_001);
        of_shape::<i16>(1_200_001, 31);
    }

    fn gpu_with_more_than_2_to_the_32_rows() {
        let (device, rows) = (devices::gpu(), (1 << 32) + 1_002);
        let mut values = vec![3_u8; rows];
        (values[rows - 5], values[rows - 2]) = (0, 255);
        let uploaded = device.upload(&values).unwrap();
        for table in [uploaded, Table::from(&values)] {
            let job = device.columns((table,));
            let (sum, max, argmin, argmax, var) = job.reduce((Sum, Max, ArgMin, ArgMax, Var)).unwrap();
            assert_eq!((sum.0, max.0), (3 * rows as i128 + 249, Some(255)));
            assert_eq!((argmin.0, argmax.0), (Some(rows - 5), Some(rows - 2)));
            let expected = (9.0 + 252.0 * 252.0 - 249.0 * 249.0 / rows as f64) / (rows - 1) as f64;
            assert_within(var.0.unwrap(), expected, 1e-14 * expected, "the variance");
        }

        let by_rows = Table::from_rows(&values, 2).unwrap();
        let by_columns = Table::from_rows(&values, rows / 2).unwrap().transposed();
        let half = 3 * rows as i128 / 2;
        for (table, expected) in [(by_rows, [half + 252, half - 3]), (by_columns, [half, half + 249])] {
            let sums = device.columns(device.upload(table).unwrap()).reduce(Sum);
            assert_eq!(sums.unwrap(), expected);
        }
    }
}
