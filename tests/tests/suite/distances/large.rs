//! Offsets past 2^32, and results large enough for staged transfers and several launches.

use equipment::distances::{Rows, bits};
use equipment::{devices, gpu_test, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Error, Metric, Table};

on_every_device!(rows_past_32_bits, large_tables_go_and_come_back);

/// Points 0, 1, 2, ... along the first axis.
fn line(count: usize, width: usize) -> Rows<f32> {
    Rows::from_fn(
        count,
        width,
        |row, column| if column == 0 { row as f64 } else { 1.0 },
    )
}

fn rows_past_32_bits(device: &Device) {
    for width in [1, 21] {
        let (row, column) = ((1 << 32) / 70_000, (1 << 32) % 70_000);
        let points = line(70_000, width);
        let square = device
            .distances(points.table(), Metric::Euclidean)
            .square()
            .rows(row..=row)
            .run();
        assert_eq!(square.unwrap().values()[column], 14060.0);

        let points = line(100_000, width);
        let tail = device
            .distances(points.table(), Metric::Euclidean)
            .rows(99_700..)
            .run()
            .unwrap();
        let expected = (0..300_u16)
            .rev()
            .flat_map(|after| (1..=after).map(f32::from));
        assert!(tail.values().iter().copied().eq(expected));
    }
}

fn large_tables_go_and_come_back(device: &Device) {
    let values: Vec<f64> = (0..9_000_001).map(f64::from).collect();
    let narrowed = device.upload(&values).unwrap().to_f32().unwrap();
    let from_zero = Device::cpu()
        .distances_between(&[0.0], narrowed, Metric::CityBlock)
        .run()
        .unwrap();
    assert!(
        from_zero
            .values()
            .iter()
            .map(|&value| f64::from(value))
            .eq(values)
    );
}

#[test]
fn indices_deep_in_a_huge_triangle() {
    let copies = Table::from_strides(&[1.0_f32], (6_074_001_000, 1), (0, 0)).unwrap();
    let device = Device::cpu();
    let job = || device.distances(&copies, Metric::Euclidean);
    assert_eq!(job().value_count().unwrap(), 18_446_744_070_963_499_500);
    assert_eq!(
        job().rows(6_074_000_996..).run().unwrap().values(),
        [0.0; 6]
    );

    let most = Table::from_strides(&[1.0_f32], (usize::MAX, 1), (0, 0)).unwrap();
    let last = device
        .distances_between(&most, &[0.0], Metric::Euclidean)
        .rows(usize::MAX - 3..);
    assert_eq!(last.run().unwrap().values(), [1.0; 3]);
}

gpu_test! {
    /// A card too small for the result must say so.
    fn gpu_whole_results_past_32_bits() {
        let (device, memory) = (devices::gpu(), Device::gpus().unwrap()[0].memory);
        let random = &mut Rng::with_seed(1);
        for (count, width, is_square) in [(93_001, 1, false), (93_001, 21, false), (70_000, 1, true), (70_000, 21, true)] {
            let points = line(count, width);
            let job = device.distances(points.table(), Metric::Euclidean);
            match if is_square { job.square() } else { job }.run_resident() {
                Ok(matrix) => {
                    let anywhere = (0..3000).map(|_| (random.usize(..count), random.usize(..count)));
                    for (i, j) in anywhere.chain([(61_356, 47_296), (count - 2, count - 1), (count - 1, count - 2)]) {
                        assert_eq!(matrix.get(i, j).unwrap(), Some(i.abs_diff(j) as f32));
                    }
                }
                Err(error) => assert!(matches!(error, Error::ResultTooLarge { .. }) && memory < 32 << 30, "{error}"),
            }
        }
        device.trim().unwrap();
    }

    fn gpu_has_the_bits_of_the_cpu() {
        let random = &mut Rng::with_seed(2);
        for (metric, count, width) in [
            (Metric::Euclidean, 9001, 3),
            (Metric::Euclidean, 7001, 131),
            (Metric::Minkowski(3.25), 4301, 3),
        ] {
            let points = Rows::<f32>::random(metric, count, width, random);
            let [on_gpu, on_cpu] = [devices::gpu(), Device::cpu()].map(|device| {
                let job = || device.distances(points.table(), metric);
                let resident = job().run_resident().unwrap().download();
                [job().run(), job().square().run(), resident].map(|matrix| bits(matrix.unwrap().values()))
            });
            assert!(on_gpu == on_cpu, "{metric} {count} {width}");
        }
    }
}
