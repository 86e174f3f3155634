//! Refusals, memory and cancellation.

use std::ops::ControlFlow;

use equipment::emulator::Emulator;
use equipment::{devices, on_every_device};
use fastrand::Rng;
use tuplewise::{Device, Error, MixedTable, Table};

use super::reference::{Order, Rows};

on_every_device!(
    bad_input_is_named,
    the_stated_least_memory_is_enough,
    progress_is_told_and_can_cancel
);

fn bad_input_is_named(device: &Device) {
    let (three, two) = ([1_u8, 2, 3], [0.5, 1.5]);
    let endless = |shape| Table::from_strides(&three, shape, (0, 0)).unwrap();
    let mixed = MixedTable::new().with(&[[1, 2]; 3]).with(&two);
    for (outcome, expected) in [
        (
            device.unique((&three, &two)).count(),
            "column 1 has 2 values, and column 0 has 3",
        ),
        (
            device.unique(&mixed).count(),
            "column 2 has 2 values, and column 0 has 3",
        ),
        (
            device.unique((&two, &[[1, 2]; 2])).count(),
            "member 1 has 2",
        ),
        (device.unique(&three).by_columns([1]).count(), "no column 1"),
        (
            device.unique(endless((4_000_000_001, 1))).count(),
            "4000000001 rows to group, and the limit is 4000000000",
        ),
        (
            device.unique(endless((2, usize::MAX))).count(),
            "the limit is 60000000",
        ),
        (
            device
                .unique(devices::emulator().upload(&three).unwrap())
                .count(),
            "another device",
        ),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

fn the_stated_least_memory_is_enough(device: &Device) {
    let rows = Rows::<u32>::random(3000, 4, 2000, &mut Rng::with_seed(1));
    for order in Order::ALL {
        // The size of the result is known only once the rows are counted.
        let mut limits = vec![0];
        loop {
            let limited = device.clone().with_memory_limit(limits[limits.len() - 1]);
            match order.of(limited.unique(rows.table())).run() {
                Err(Error::MemoryLimit { needed, .. }) if limits.len() < 4 => limits.push(needed),
                outcome => break assert!(outcome.is_ok() && limits.len() > 2, "{limits:?}"),
            }
        }
    }
}

fn progress_is_told_and_can_cancel(device: &Device) {
    let rows = Rows::<u64>::random(500, 6, 400, &mut Rng::with_seed(2));
    let mut reports = Vec::new();
    let job = device.unique(rows.table()).sorted().progress(|progress| {
        reports.push((progress.done, progress.total));
        ControlFlow::Continue(())
    });
    job.run().unwrap();
    let (done, total) = reports[reports.len() - 1];
    assert!(reports.len() > 2 && reports[0].0 == 0 && reports.is_sorted() && done == total);

    let stop_part_way = |progress: tuplewise::Progress| {
        if progress.done > 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let outcome = device.unique(rows.table()).progress(stop_part_way).run();
    assert!(matches!(outcome, Err(Error::Cancelled)));
    rows.check_every_order(device);
}

#[test]
fn a_gpu_keeps_to_what_it_states_and_under_48_bytes_a_row() {
    // Every row is tied for a second round, which takes the most.
    let random = |seed: usize| Rng::with_seed(seed as u64).u64(..);
    let tied = Rows::from_fn(20_000, 2, |row, column| random(row >> (1 - column)));
    // These have the largest tables of codes.
    let spaced = |halves: u64| {
        Rows::from_fn(20_000, 1, |row, _| {
            row as u64 * halves / 2 + u64::from(row == 0)
        })
    };
    let coded = [(&spaced(3), Order::First), (&spaced(8), Order::Sorted)];
    for (rows, order) in Order::ALL
        .map(|order| (&tied, order))
        .into_iter()
        .chain(coded)
    {
        let emulator = Emulator::new(0);
        let (memory, device) = (emulator.memory(), emulator.into_device());
        let resident = device.upload(rows.table()).unwrap();
        let refusal = order
            .of(device.clone().with_memory_limit(0).unique(&resident))
            .run()
            .unwrap_err();
        let Error::MemoryLimit { needed, .. } = refusal else {
            panic!("{refusal}")
        };
        assert!(needed < 48 * 20_000, "{order:?}: {needed}");

        let (input, job) = (memory.in_use(), device.unique(&resident));
        let found = match order {
            Order::First => job.run_resident(),
            Order::Sorted => job.sorted().run_resident(),
            Order::Consecutive => job.consecutive().run_resident(),
        };
        // The result comes last, so only what takes little at any time is counted with it.
        let result = if order == Order::Consecutive {
            input
        } else {
            0
        };
        assert!(
            memory.peak() - input - result <= needed as usize,
            "{order:?}: {} for {needed}",
            memory.peak() - input
        );
        drop(found.unwrap());
        assert_eq!(memory.in_use(), input);
    }
}

#[test]
fn the_order_of_threads_changes_nothing() {
    let rows = Rows::<i32>::random(40_000, 2, 3000, &mut Rng::with_seed(3));
    for threads in [1, 3, 8] {
        rows.check_every_order(&Device::cpu().with_threads(threads).unwrap());
    }
    let rows = Rows::<i32>::random(1500, 2, 100, &mut Rng::with_seed(4));
    for seed in 1..5 {
        rows.check_every_order(&Emulator::new(seed).into_device());
    }
}
