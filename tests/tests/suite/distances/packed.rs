//! Booleans that are packed into bytes, and `hamming` on booleans that are not.

use equipment::distances::{Rows, bits, metrics};
use equipment::{Precision, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Metric, Result, Table};

on_every_device!(
    every_metric<T>,
    widths_and_layouts<T>,
    a_few_rows_against_many<T>,
    neighbours<T>,
    hamming_counts_bits_only_of_booleans<T>,
    no_rows_or_no_columns<T>,
);

const METRICS: [Metric; 7] = [
    Metric::Hamming,
    Metric::Jaccard,
    Metric::Dice,
    Metric::RogersTanimoto,
    Metric::RussellRao,
    Metric::SokalSneath,
    Metric::Yule,
];

/// The same rows in both forms.
struct Packed<T> {
    bytes: Vec<u8>,
    width: usize,
    floats: Rows<T>,
}

impl<T: Precision> Packed<T> {
    /// The first row is all false. The second is all true, so its words are NaNs.
    fn random(count: usize, width: usize, random: &mut Rng) -> Self {
        let byte = |place: usize| match place / width {
            0 => 0,
            1 => u8::MAX,
            _ => random.u8(..),
        };
        let bytes = Vec::from_iter((0..count * width).map(byte));
        let bit = |row, column: usize| bytes[row * width + column / 8] >> (7 - column % 8) & 1;
        Self {
            floats: Rows::from_fn(count, 8 * width, |row, column| bit(row, column).into()),
            bytes,
            width,
        }
    }

    fn table(&self) -> Table<'_, u8> {
        let shape = (self.floats.table().rows(), self.width);
        Table::from_strides(&self.bytes, shape, (self.width, 1)).unwrap()
    }
}

fn every_metric<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for (metric, width) in METRICS
        .into_iter()
        .flat_map(|metric| [(metric, 3), (metric, 56)])
    {
        let [points, others] = [13, 5].map(|count| Packed::<T>::random(count, width, random));
        let job = || {
            device
                .distances_of_bits::<T>(points.table(), metric)
                .unwrap()
        };
        let square = job().square().run().unwrap();
        points.floats.check(None, metric, &job().run().unwrap());
        points.floats.check(None, metric, &square);
        let unpacked = device
            .distances(points.floats.table(), metric)
            .square()
            .run();
        assert!(bits(square.values()) == bits(unpacked.unwrap().values()));

        let between = device.distances_between_bits(points.table(), others.table(), metric);
        let between = between.unwrap().run().unwrap();
        points.floats.check(Some(&others.floats), metric, &between);
    }
}

fn widths_and_layouts<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(2);
    for width in [1, 4, 7, 8, 9, 21, 64, 111] {
        let rows = Packed::<T>::random(9, width, random);
        let by_columns = rows.table().transposed().into_vec().unwrap();
        let shifted = [&[7][..], &rows.bytes].concat();
        let with_gaps = Vec::from_iter(
            rows.bytes
                .chunks(width)
                .flat_map(|row| [row, &[7; 8]].concat()),
        );
        for table in [
            Ok(rows.table()),
            Table::from_strides(&by_columns, (9, width), (1, 9)),
            Table::from_rows(&shifted[1..], width),
            Table::from_strides(&with_gaps, (9, width), (width + 8, 1)),
            Table::from_row_slices(rows.bytes.chunks(width)),
        ] {
            let table = table.unwrap();
            for table in [device.upload(&table).unwrap(), table] {
                let job = device.distances_of_bits(table, Metric::Hamming).unwrap();
                rows.floats
                    .check(None, Metric::Hamming, &job.run().unwrap());
            }
        }
    }
}

fn a_few_rows_against_many<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for (metric, count, width) in [
        (Metric::Hamming, 1, 21),
        (Metric::Jaccard, 3, 144),
        (Metric::Yule, 9, 16),
    ] {
        let [long, short] = [515, count].map(|count| Packed::<T>::random(count, width, random));
        for (points, others) in [(&long, &short), (&short, &long)] {
            let job = device.distances_between_bits(points.table(), others.table(), metric);
            let matrix = job.unwrap().run().unwrap();
            points.floats.check(Some(&others.floats), metric, &matrix);
        }
    }
}

fn neighbours<T: Precision>(device: &Device) {
    let (random, cpu) = (&mut Rng::with_seed(4), Device::cpu());
    let [points, others] = [37, 23].map(|count| Packed::<T>::random(count, 12, random));
    for metric in [Metric::Hamming, Metric::Jaccard] {
        for others in [None, Some(&others)] {
            let jobs = || match others {
                None => [
                    device.neighbors_of_bits(points.table(), metric).unwrap(),
                    cpu.neighbors(points.floats.table(), metric),
                ],
                Some(others) => [
                    (device.neighbors_between_bits(points.table(), others.table(), metric))
                        .unwrap(),
                    cpu.neighbors_between(points.floats.table(), others.floats.table(), metric),
                ],
            };
            let [found, expected] = jobs().map(|job| job.nearest(4).unwrap());
            assert!(found.indices == expected.indices && found.distances == expected.distances);
            let [found, expected] = jobs().map(|job| job.within(0.6).unwrap());
            assert!(found == expected && !found.pairs.is_empty());
        }
    }
}

fn hamming_counts_bits_only_of_booleans<T: Precision>(device: &Device) {
    let random = &mut Rng::with_seed(5);
    for last in [1.0, -0.0, -1.0, 2.0, 0.5, f64::NAN] {
        let booleans = Rows::<T>::from_fn(6, 203, |_, _| random.bool().into());
        let doubtful = Rows::<T>::from_fn(7, 203, |row, column| match (row, column) {
            (6, 202) => last,
            (_, 202) => 1.0,
            _ => random.bool().into(),
        });
        for table in [doubtful.table(), device.upload(doubtful.table()).unwrap()] {
            let within = device.distances(&table, Metric::Hamming).run().unwrap();
            doubtful.check(None, Metric::Hamming, &within);
            let between = device.distances_between(booleans.table(), &table, Metric::Hamming);
            booleans.check(Some(&doubtful), Metric::Hamming, &between.run().unwrap());
        }
    }
}

fn no_rows_or_no_columns<T: Precision>(device: &Device) {
    for (count, width) in [(0, 3), (1, 3), (3, 0)] {
        let rows = Packed::<T>::random(count, width, &mut Rng::with_seed(6));
        for table in [rows.table(), device.upload(rows.table()).unwrap()] {
            let job = device.distances_of_bits(table, Metric::Jaccard).unwrap();
            rows.floats
                .check(None, Metric::Jaccard, &job.square().run().unwrap());
        }
    }
}

#[test]
fn bad_input_is_refused() {
    #[track_caller]
    fn assert_refused<R>(outcome: Result<R>, part: &str) {
        let message = outcome.err().expect("it is refused").to_string();
        assert!(message.contains(part), "{message}");
    }

    let (cpu, rows, jaccard) = (Device::cpu(), [[1_u8, 2, 3], [4, 5, 6]], Metric::Jaccard);
    for metric in metrics().filter(|metric| !METRICS.contains(metric)) {
        let message = format!("{metric} does not take packed bits");
        assert_refused(cpu.distances_of_bits::<f32>(&rows, metric), &message);
    }
    // Both would be one word wide.
    let others = [[1_u8, 2]];
    assert_refused(
        cpu.distances_between_bits::<f32>(&rows, &others, jaccard),
        "have 3 coordinates",
    );
    let ragged = vec![vec![1_u8, 2], vec![3]];
    assert_refused(
        cpu.distances_of_bits::<f32>(&ragged, jaccard),
        "row 1 has 1 values",
    );
    let long = Table::from_strides(&[0_u8], (2, (1 << 21) + 1), (0, 0)).unwrap();
    assert_refused(cpu.distances_of_bits::<f32>(long, jaccard), "2^24 bits");
    let job = || cpu.distances_of_bits::<f64>(&rows, jaccard).unwrap();
    assert_refused(job().periodic(&[9.0]).run(), "periodic box");
    assert_refused(job().attributes(&[1.0, 2.0]).run(), "reads no attributes");
    let limited = Device::cpu().with_memory_limit(4);
    assert_refused(limited.distances_of_bits::<f64>(&rows, jaccard), "limit");
}
