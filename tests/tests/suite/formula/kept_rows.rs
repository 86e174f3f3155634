//! Where the rows that a product keeps are left, and the memory that they take.

use equipment::emulator::Emulator;
use equipment::on_every_device;
use fastrand::Rng;
use tuplewise::reductions::{Sum, Var};
use tuplewise::{Device, Error, Formula, Table};

use super::of_lists;

on_every_device!(
    nothing_depends_on_the_memory_limit,
    resident_rows_feed_other_jobs
);

fn nothing_depends_on_the_memory_limit(device: &Device) {
    let list = device
        .upload(&Vec::from_iter((1..=37).map(|k| 1.0 / k as f32)))
        .unwrap();
    let (value, test) = (of_lists(3, "exp(a-b)/c"), of_lists(3, "a+b > c"));
    let results = |device: Device| {
        let job = || device.product([&list; 3]).filter(&test).map(&value);
        let (mut streamed, mut blocks) = (Vec::new(), 0);
        let outcome = job().stream::<Error>(|block| {
            blocks += 1;
            streamed.extend(block.numbers.into_iter().zip(block.values));
            Ok(())
        });
        let found = (
            job().reduce((Sum, Var)).unwrap(),
            job().largest(50).unwrap().numbers,
            streamed,
        );
        outcome
            .map(|()| (found, blocks, job().run().err()))
            .unwrap()
    };
    let (free, _, refusal) = results(device.clone());
    assert!(refusal.is_none());
    let (capped, blocks, refusal) = results(
        device
            .clone()
            .with_threads(3)
            .unwrap()
            .with_memory_limit(400_000),
    );
    assert!(free == capped && blocks > 10);
    assert!(matches!(refusal, Some(Error::ResultTooLarge { .. })));

    let tiny = device.clone().with_memory_limit(100);
    let outcome = tiny.product([&list; 3]).map(&value).reduce(Sum);
    assert!(matches!(outcome, Err(Error::MemoryLimit { .. })));
}

/// From short and long lists, on either side of the bus, in one block and in many.
fn resident_rows_feed_other_jobs(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let lists = [9001, 3].map(|length| Vec::from_iter((0..length).map(|_| random.i16(-999..999))));
    let uploaded = lists.each_ref().map(|list| device.upload(list).unwrap());
    let (value, backend) = (of_lists(2, "a * b"), uploaded[0].backend());
    let capped = device.clone().with_memory_limit(700_000);
    for (device, most) in [
        (device, -990),
        (device, 0),
        (&capped, -500),
        (device, -1000),
    ] {
        let test = of_lists(2, "a <= most").set("most", most.into());
        let row = |number: u64| [lists[0][number as usize / 3], lists[1][number as usize % 3]];
        let value_of = |&number: &u64| row(number).map(f64::from).iter().product::<f64>();
        let kept = Vec::from_iter((0..27_003).filter(|&number| row(number)[0] <= most));
        let mut least = kept.clone();
        least.sort_by_key(|number| value_of(number) as i64);
        least.truncate(1500);
        for lists in [lists.each_ref().map(Table::from), uploaded.clone()] {
            let job = || device.product(&lists).column_major().filter(&test);
            for (found, numbers) in [
                (job().map(&value).run_resident().unwrap(), &kept),
                (job().map(&value).smallest_resident(1500).unwrap(), &least),
            ] {
                assert_eq!(found.numbers, *numbers);
                assert_eq!(found.values, Vec::from_iter(numbers.iter().map(value_of)));
                assert_eq!(found.rows, Vec::from_iter(numbers.iter().copied().map(row)));
                let places = [
                    found.numbers.backend(),
                    found.values.backend(),
                    found.rows.backend(),
                ];
                assert_eq!((places, found.rows.width()), ([backend; 3], 2));
                let sums = device.columns(&found.numbers).reduce(Sum).unwrap();
                assert_eq!(sums, [i128::from(numbers.iter().sum::<u64>())]);
            }
            let tested = job().run_resident().unwrap();
            assert!(tested.numbers == kept && tested.values.rows() == 0);
        }
    }
    let refusal = capped.product(&uploaded).map(&value).run_resident();
    assert!(matches!(refusal, Err(Error::ResultTooLarge { .. })));
}

#[test]
fn a_resident_result_keeps_to_the_memory_limit() {
    let (list, value) = (vec![0.5_f32; 20_000], of_lists(2, "a * b"));
    let mut given = 0;
    for limit in (200_000..2_000_000).step_by(170_000) {
        let emulator = Emulator::new(0);
        let memory = emulator.memory();
        let device = emulator.into_device().with_memory_limit(limit);
        let job = || device.product([&list[..], &[1.0]]).map(&value);
        for found in [job().run_resident(), job().largest_resident(5000)] {
            match found {
                Ok(_) => given += 1,
                Err(Error::ResultTooLarge { .. } | Error::MemoryLimit { .. }) => {}
                Err(error) => panic!("{error}"),
            }
        }
        assert!(
            memory.peak() as u64 <= limit,
            "{} of {limit}",
            memory.peak()
        );
    }
    assert!((10..20).contains(&given), "{given}");
}

#[test]
fn an_automatic_device_leaves_resident_rows_on_its_gpu() {
    let device = Device::auto_with_driver(Box::new(Emulator::new(0)));
    let list = [0.5_f32, 0.25, 2.0];
    let place = device.upload(&list).unwrap().backend();
    let by_formula = device
        .product([&list; 6])
        .map(&Formula::new("c0").unwrap())
        .run_resident();
    // Without its kernels this runs on the CPU.
    let in_rust = || device.product([&list; 6]).map(probe::product::Cost);
    for found in [
        by_formula,
        in_rust().run_resident(),
        in_rust().smallest_resident(2),
    ] {
        let found = found.unwrap();
        let places = [
            found.numbers.backend(),
            found.values.backend(),
            found.rows.backend(),
        ];
        assert_eq!(places, [place; 3]);
    }
    assert_eq!(
        in_rust().run_resident().unwrap().rows,
        in_rust().run().unwrap().rows
    );
}

#[test]
fn more_of_the_best_than_any_memory_holds_are_refused_at_once() {
    let device = Device::cpu();
    let mapped = device
        .product_of_indices::<u64>([1 << 50])
        .map(&of_lists(1, "a"));
    assert!(matches!(
        mapped.smallest(1 << 49),
        Err(Error::ResultTooLarge { .. })
    ));
}
