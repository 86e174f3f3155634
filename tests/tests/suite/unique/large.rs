//! Jobs in which many threads really meet, and offsets pass 32 bits.

use equipment::{devices, gpu_test};
use fastrand::Rng;
use rayon::prelude::*;
use tuplewise::{Backend, Device, Error, Table};

use super::reference::{Order, Rows, Sample};

fn against_the_reference(device: &Device, count: usize) {
    let random = &mut Rng::with_seed(1);
    for pool in [1, 100, count / 3] {
        Rows::<u16>::random(count, 7, pool, random).check_every_order(device);
    }
    Rows::from_fn(count, 9, |_, _| f64::small(random.i8(-2..4))).check_every_order(device);
    for bound in [3, count / 100, count, 3 * count, usize::MAX] {
        Rows::from_fn(count, 1, |_, _| random.usize(..bound)).check_every_order(device);
    }
    let rows = Rows::<f32>::random(count, 3, count, random);
    rows.check(
        device.unique(rows.table()).with_fingerprint_mask(!0 << 44),
        Order::Sorted,
        None,
    );
}

#[test]
fn many_rows_on_the_cpu() {
    against_the_reference(&Device::cpu(), 200_003);
}

gpu_test! {
    fn many_rows_on_the_gpu() {
        against_the_reference(&devices::gpu(), 1_000_003);
    }

    fn more_than_two_to_the_32_cells_on_the_gpu() {
        // Row r spells a number in its last four bytes: r, or for the last few a repeat of the first few.
        let (rows, width, repeats) = (140_000_000_usize, 31, 1000);
        let distinct = rows - repeats;
        let spelled = |row: usize| ((distinct - 1 - row % distinct) as u32).to_be_bytes();
        let mut values = vec![0_u8; rows * width];
        let lines = values.par_chunks_mut(width).enumerate();
        lines.for_each(|(row, cells)| cells[width - 4..].copy_from_slice(&spelled(row)));
        let device = devices::gpu();
        let table = device.upload(Table::from_rows(&values, width).unwrap()).unwrap();
        for order in Order::ALL {
            let found = order.of(device.unique(&table)).run_resident().unwrap();
            let count = if order == Order::Consecutive { rows } else { distinct };
            assert_eq!(found.count, count);
            for number in [0, 1, repeats, count / 2, count - repeats - 1, count - 1] {
                let first = if order == Order::Sorted { distinct - 1 - number } else { number };
                let has_repeat = first < repeats && order != Order::Consecutive;
                let at = |list: &Option<Table<usize>>, place| list.as_ref().unwrap().row(place).unwrap()[0];
                assert_eq!(found.rows.row(number).unwrap()[width - 4..], spelled(first));
                assert_eq!((at(&found.index, number), at(&found.counts, number)), (first, 1 + usize::from(has_repeat)));
                assert_eq!(at(&found.inverse, if has_repeat { first + distinct } else { first }), number);
            }
        }
    }

    fn rows_that_do_not_fit_the_gpu_are_refused_or_left_to_the_cpu() {
        let copies = Table::from_strides(&[1_u64], (4_000_000_000, 1000), (0, 0)).unwrap();
        let error = devices::gpu().unique(copies).count().unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { bytes: 32_000_000_000_000.., .. }), "{error}");

        let rows = vec![[7_u64; 30]; 1000];
        let backend = |device: Device| device.unique(&rows).run_resident().unwrap().rows.backend();
        assert_eq!(backend(Device::auto()), Backend::Cuda(0));
        assert_eq!(backend(Device::auto().with_memory_limit(100_000)), Backend::Cpu);
    }
}
