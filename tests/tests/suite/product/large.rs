//! Row numbers and offsets past 2^32, and results of many pieces.

use bytemuck::Pod;
use equipment::{devices, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Element, Error};

use super::reference::{Lists, digits, in_every_size};

on_every_device!(rows_past_32_bits, the_last_rows_that_can_be_numbered);

fn rows_past_32_bits(device: &Device) {
    let list: Vec<u8> = (0..=30).collect();
    let seventh_power = || device.product([&list]).repeat(7);
    assert_eq!(seventh_power().row_count().unwrap(), 27_512_614_111);
    let row = seventh_power().rows(1 << 32..=1 << 32).run().unwrap();
    assert_eq!(row.into_vec().unwrap(), [4, 26, 0, 19, 29, 24, 4]);

    fn check<T: Element + Pod>(device: &Device) {
        let lists = Lists::<T>::new(&[31; 7]);
        lists.check(device, (1 << 32) - 3001..(1 << 32) + 3002);
        lists.check(device, lists.count() - 5003..lists.count());
    }
    in_every_size!(check(device));
}

fn the_last_rows_that_can_be_numbered(device: &Device) {
    fn check<T: Element + Pod>(device: &Device) {
        let lists = Lists::<T>::new(&[3, 5, 17, 257, 641, 65_537, 6_700_417]);
        lists.check(device, u64::MAX - 5003..u64::MAX);
    }
    check::<u8>(device);
    check::<f32>(device);

    for lengths in [
        &[u64::MAX][..],
        &[(1 << 32) - 1, (1 << 32) + 1],
        &[u64::MAX / 3, 3],
    ] {
        for start in [0, (1 << 32) - 1000, u64::MAX / 2, u64::MAX - 3001] {
            let product = || device.product_of_indices::<u64>(lengths.to_vec());
            let rows = start..start + 3001;
            let expected: Vec<u64> = rows.clone().flat_map(|row| digits(lengths, row)).collect();
            for product in [product(), product().column_major()] {
                let table = product.rows(rows.clone()).run().unwrap();
                assert!(
                    table.into_vec().unwrap() == expected,
                    "{lengths:?} from {start}"
                );
            }
        }
    }
}

#[test]
fn threads_share_a_result_of_many_pieces() {
    let device = Device::cpu().with_threads(3).unwrap();
    let lists = Lists::<u64>::new(&[101, 9001, 3]);
    lists.check(&device, 77..1_000_003);
}

/// Compares every cell with the CPU's, which other tests compare with the reference, and some rows with
/// the reference itself.
fn check_on_gpu<T: Element + Pod>(lengths: &[u64], first: u64, rows: u64) {
    let (gpu, cpu, lists) = (devices::gpu(), Device::cpu(), Lists::<T>::new(lengths));
    for is_column_major in [false, true] {
        let product = |device| {
            lists
                .product(device, is_column_major)
                .rows(first..first + rows)
        };
        let resident = product(&gpu).run_resident().unwrap();
        let mut random = Rng::with_seed(2);
        for row in (0..100).map(|_| random.u64(..rows)).chain([0, rows - 1]) {
            assert_eq!(resident.row(row as usize).unwrap(), lists.row(first + row));
        }
        let (got, expected) = (resident.download().unwrap(), product(&cpu).run().unwrap());
        assert!(got.as_slice() == expected.as_slice(), "{lengths:?}");
    }
}

gpu_test! {
    fn a_gpu_fills_more_than_2_to_the_32_cells() {
        check_on_gpu::<u8>(&[31; 6], 0, 887_503_681);
    }

    fn gpu_with_long_bands_of_every_size() {
        fn check<T: Element + Pod>() {
            let cells = (1 << 30) / size_of::<T>() as u64;
            check_on_gpu::<T>(&[3; 30], 1 << 40, cells / 30);
            check_on_gpu::<T>(&[1001, 2_000_003], 12_345, cells / 2);
        }
        in_every_size!(check());
    }

    fn a_result_too_large_for_the_gpu_is_refused() {
        let gpu = devices::gpu();
        let error = gpu.product_of_indices::<u64>([31; 8]).run_resident().unwrap_err();
        assert!(matches!(error, Error::ResultTooLarge { bytes: 54_585_026_396_224, .. }), "{error}");
    }
}
