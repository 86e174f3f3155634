//! Blocks, memory limits, progress and cancellation.

use std::ops::ControlFlow;

use equipment::emulator::Emulator;
use equipment::on_every_device;
use tuplewise::{Device, Error, ProductBlock, Table};

use super::reference::Lists;

on_every_device!(
    blocks_make_the_whole,
    a_slice_is_filled_under_any_limit,
    the_least_limit_is_stated,
    a_stream_ends_when_asked,
    progress_runs_from_start_to_end,
);

/// The number of blocks.
fn check_stream(device: &Device, lists: &Lists<u16>, is_column_major: bool) -> Result<u32, Error> {
    let (mut next, mut blocks) = (3, 0);
    let product = lists.product(device, is_column_major).rows(3..);
    product.stream::<Error>(
        |ProductBlock {
             first_row,
             rows: block,
             ..
         }| {
            assert_eq!(first_row, next);
            lists.check_block(&block, first_row, is_column_major);
            (next, blocks) = (next + block.rows() as u64, blocks + 1);
            Ok(())
        },
    )?;
    assert_eq!(next, lists.count());
    Ok(blocks)
}

fn blocks_make_the_whole(device: &Device) {
    let (lists, limited) = (
        Lists::new(&[37, 1, 41, 43]),
        device.clone().with_memory_limit(50_000),
    );
    for is_column_major in [false, true] {
        assert_eq!(check_stream(device, &lists, is_column_major).unwrap(), 1);
        assert!(check_stream(&limited, &lists, is_column_major).unwrap() > 20);
    }
}

fn a_slice_is_filled_under_any_limit(device: &Device) {
    let lists = Lists::<u8>::new(&[37, 41, 43]);
    for (limit, is_column_major) in [(u64::MAX, false), (20_000, false), (20_000, true)] {
        let limited = device.clone().with_memory_limit(limit);
        let mut cells = vec![0xa5; 150_002];
        let product = lists.product(&limited, is_column_major).rows(7..50_007);
        product.fill(&mut cells[1..150_001]).unwrap();
        assert_eq!((cells[0], cells[150_001]), (0xa5, 0xa5));
        let strides = if is_column_major { (1, 50_000) } else { (3, 1) };
        let table = Table::from_strides(&cells[1..], (50_000, 3), strides).unwrap();
        lists.check_block(&table, 7, is_column_major);
    }
}

fn the_least_limit_is_stated(device: &Device) {
    let lists = Lists::new(&[5, 7]);
    let within = |limit| check_stream(&device.clone().with_memory_limit(limit), &lists, true);
    let Err(Error::MemoryLimit { needed, .. }) = within(0) else {
        panic!("a stream needs some memory");
    };
    assert!(within(needed - 1).is_err());
    assert_eq!(within(needed).unwrap(), 32);
}

#[test]
fn a_stream_keeps_to_its_limit_on_a_gpu() {
    let emulator = Emulator::new(0);
    let memory = emulator.memory();
    let device = emulator.into_device().with_memory_limit(30_000);
    check_stream(&device, &Lists::new(&[3001, 11]), true).unwrap();
    assert!((20_000..=30_000).contains(&memory.peak()));
}

fn a_stream_ends_when_asked(device: &Device) {
    let limited = device.clone().with_memory_limit(1 << 16);
    let endless = || limited.product_of_indices::<u8>([2; 63]);
    let refused = endless().stream::<Box<dyn std::error::Error>>(|_| Err("enough".into()));
    assert_eq!(refused.unwrap_err().to_string(), "enough");

    let cancelling = endless().progress(|progress| match progress.done {
        0 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    assert!(matches!(
        cancelling.stream(|_| Ok(())),
        Err(Error::Cancelled)
    ));
    let at_once = endless().rows(..9).progress(|_| ControlFlow::Break(()));
    assert!(matches!(at_once.run_resident(), Err(Error::Cancelled)));
}

fn progress_runs_from_start_to_end(device: &Device) {
    for ending in ["run", "run_resident", "stream"] {
        let mut reports = Vec::new();
        let product = device
            .product_of_indices::<u8>([9, 9])
            .progress(|progress| {
                reports.push((progress.done, progress.total));
                ControlFlow::Continue(())
            });
        let outcome = match ending {
            "run" => product.run().map(drop),
            "run_resident" => product.run_resident().map(drop),
            _ => product.stream(|_| Ok(())),
        };
        outcome.unwrap();
        let total = reports[0].1;
        assert!(
            total > 0 && reports == [(0, total), (total, total)],
            "{ending}: {reports:?}"
        );
    }
}
