//! A column's bits depend on its values alone.

use equipment::emulator::Emulator;
use equipment::on_every_device;
use fastrand::Rng;
use tuplewise::{Device, Error};

use super::for_each_type;
use super::reference::{Asked, Value, reduce};
use super::sample::{Layout, Sample};

on_every_device!(
    whatever_the_device_threads_and_other_columns,
    whatever_shares_the_pass,
    whatever_the_memory_limit,
);

fn whatever_the_device_threads_and_other_columns(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        let sample = Sample::<T>::random(150_001, 3, &mut Rng::with_seed(1));
        let alone = Sample::from_fn(sample.rows, 1, |row, _| sample.values[3 * row + 1]);
        let expected = alone.reduce(&Device::cpu(), Layout::ByRows, Asked::ALL);
        for threads in [1, 3] {
            let device = device.clone().with_threads(threads).unwrap();
            assert_eq!(
                sample.reduce(&device, Layout::ByRows, Asked::ALL)[1],
                expected[0]
            );
        }
    }
    of_type::<f32>(device);
    of_type::<f64>(device);
}

fn whatever_shares_the_pass(device: &Device) {
    fn of_type<T: Value>(device: &Device, subsets: &[Asked]) {
        Sample::<T>::random(3_001, 2, &mut Rng::with_seed(2)).check_subsets(device, subsets);
    }
    let each_alone = [0, 1, 2, 4, 8, 16, 32, 64, 128].map(Asked);
    of_type::<f32>(device, &each_alone);
    of_type::<i16>(device, &each_alone);
    for_each_type!(of_type(device, &[Asked::WITHOUT_ROWS]));
}

/// The least limit that the job states.
pub fn least_limit<R>(device: &Device, job: impl Fn(&Device) -> tuplewise::Result<R>) -> u64 {
    let needed_under = |limit| match job(&device.clone().with_memory_limit(limit)) {
        Err(Error::MemoryLimit { needed, .. }) => needed,
        other => panic!("{limit} bytes gave {:?}", other.err()),
    };
    let needed = needed_under(0);
    assert_eq!(needed_under(needed - 1), needed);
    needed
}

pub fn check_in_little_memory<T: Value>(device: &Device, sample: &Sample<T>) {
    let expected = sample.check(device, &[Layout::ByRows]);
    let layouts = [Layout::ByRows, Layout::ColumnSlices];
    for layout in layouts.into_iter().chain(Layout::UPLOADED) {
        sample.lay_out(device, layout, &mut |table| {
            let job = |device: &Device| reduce(device.columns(&table), Asked::ALL);
            let least = least_limit(device, job);
            for limit in [least, 2 * least + 999] {
                let results = job(&device.clone().with_memory_limit(limit));
                assert_eq!(results.unwrap(), expected, "{layout:?} in {limit} bytes");
            }
        });
    }
}

fn whatever_the_memory_limit(device: &Device) {
    fn of_shape<T: Value>(device: &Device, rows: usize, width: usize) {
        let sample = Sample::<T>::random(rows, width, &mut Rng::with_seed(3));
        check_in_little_memory(device, &sample);
    }
    of_shape::<f64>(device, 85_001, 3);
    of_shape::<f32>(device, 50, 211);
    of_shape::<i8>(device, 270_001, 2);
}

#[test]
fn a_table_streams_through_less_memory_than_it_has() {
    let sample = Sample::<f32>::random(200_000, 5, &mut Rng::with_seed(4));
    for limit in [220_000, 700_000, 1_500_000] {
        let emulator = Emulator::new(1);
        let memory = emulator.memory();
        let device = emulator.into_device().with_memory_limit(limit);
        sample.check(&device, &[Layout::ByRows]);
        // The host has two more copies of each piece.
        assert!(
            memory.peak() as u64 <= limit / 2,
            "{} of {limit}",
            memory.peak()
        );
        assert_eq!(memory.in_use(), 0);
    }
}
