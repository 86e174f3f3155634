//! What the library makes of the properties that a card reports.

use std::ops::ControlFlow;
use std::sync::mpsc::channel;

use equipment::devices::PROBE_KERNELS;
use equipment::emulator::{Emulator, Launched, SLOW_CARD};
use equipment::ranks::on_ranks;
use equipment::{Precision, gpu_test};
use fastrand::Rng;
use probe::shared::Reverse;
use tuplewise::internal::{Card, MOST_KERNELS, open_gpu, run_kernel};
use tuplewise::reductions::Sum;
use tuplewise::terms::{Distance, InverseDistance};
use tuplewise::{Backend, Bins, Device, Error, Formula, Kernels, Metric, Progress, Result, Table};

const H100: Card = Card {
    capability: (9, 0),
    multiprocessors: 132,
    f32_per_second: 3.3e13,
    f64_ratio: 2,
    most_shared_bytes: 227 << 10,
    has_memory_pools: true,
};
/// About a GeForce RTX 3050.
const DESKTOP: Card = Card {
    capability: (8, 6),
    multiprocessors: 20,
    f32_per_second: 4.5e12,
    f64_ratio: 64,
    most_shared_bytes: 99 << 10,
    has_memory_pools: true,
};
/// About a GeForce GTX 1650, whose `f64` is slower than a CPU's.
const LAPTOP: Card = Card {
    capability: (7, 5),
    multiprocessors: 14,
    f32_per_second: 1.4e12,
    f64_ratio: 32,
    most_shared_bytes: 64 << 10,
    has_memory_pools: true,
};

fn random<T: Precision>(count: usize) -> Vec<[T; 3]> {
    let mut random = Rng::with_seed(1);
    Vec::from_iter((0..count).map(|_| [(); 3].map(|()| T::nearest(random.f64()))))
}

/// The launches of a job that is cancelled after its first step. No kernel runs.
fn first_launches(
    card: Card,
    job: impl FnOnce(&Device, fn(Progress) -> ControlFlow<()>) -> Result<()>,
) -> Vec<Launched> {
    let (sender, launches) = channel();
    let emulator = Emulator::new(0).as_card(card).without_running();
    let outcome = job(
        &emulator.reporting_launches(sender).into_device(),
        |progress| match progress.done {
            0 => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        },
    );
    assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    launches.try_iter().collect()
}

/// Results of jobs that allocate and free in many ways, and sweep in every way.
fn results_on(device: &Device) -> String {
    let (points, device) = (
        random::<f64>(1500),
        device.clone().always_saving_pairs(false),
    );
    let resident = device.upload(&points).unwrap();
    let pairs = || device.pairs(&resident);
    let mirroring = device.clone().always_saving_pairs(true);
    let results = (
        pairs().reduce(Distance, Sum).unwrap(),
        pairs().per_point().reduce(Distance, Sum).unwrap(),
        mirroring
            .pairs(&resident)
            .per_point()
            .reduce(Distance, Sum)
            .unwrap(),
        device
            .histogram(&resident, &Bins::linear(7, 0.0..=2.0).unwrap())
            .run()
            .unwrap()
            .counts,
        device
            .distances(&points[..300], Metric::Euclidean)
            .run()
            .unwrap()
            .values()
            .to_vec(),
        device.unique(&points[..300]).count().unwrap(),
    );
    device.trim().unwrap();
    format!("{results:?}")
}

#[test]
fn a_card_changes_no_result() {
    let on = |card| results_on(&Emulator::new(0).as_card(card).into_device());
    let without_pools = Card {
        has_memory_pools: false,
        f64_ratio: 64,
        ..SLOW_CARD
    };
    assert!(on(H100) == on(without_pools));
}

#[test]
fn a_card_without_pools_gets_all_its_memory_back() {
    let emulator = Emulator::new(0).as_card(Card {
        has_memory_pools: false,
        ..H100
    });
    let (memory, device) = (emulator.memory(), emulator.into_device());
    assert_eq!(
        device.pairs(&[0.0_f32, 2.0]).reduce(Distance, Sum).unwrap(),
        2.0
    );
    assert!(memory.peak() > 0);
    assert_eq!(memory.in_use(), 0);
}

#[test]
fn auto_weighs_f64_by_the_cards_own_ratio() {
    fn backend<T: Precision>(card: Card, count: usize) -> Backend {
        let (device, mut backend) = (
            Device::auto_with_driver(Box::new(Emulator::new(0).as_card(card).without_running())),
            None,
        );
        let one = [T::nearest(1.0)];
        let pairs = device
            .pairs(Table::from_strides(&one, (count, 1), (0, 0)).unwrap())
            .progress(|progress| {
                backend = Some(progress.backend);
                ControlFlow::Break(())
            });
        assert!(matches!(pairs.reduce(Distance, Sum), Err(Error::Cancelled)));
        backend.unwrap()
    }
    let (cpu, gpu) = (Backend::Cpu, Backend::Cuda(0));
    for (card, in_f64) in [
        (H100, [cpu, gpu, gpu]),
        (DESKTOP, [cpu, cpu, gpu]),
        (LAPTOP, [cpu; 3]),
    ] {
        let counts = [10_000, 150_000, 1_000_000];
        assert_eq!(
            counts.map(|count| backend::<f64>(card, count)),
            in_f64,
            "{card:?}"
        );
        assert_eq!(
            counts.map(|count| backend::<f32>(card, count)),
            [cpu, gpu, gpu],
            "{card:?}"
        );
    }
}

/// At 25 instructions a pair, which 1/r in `f64` has.
#[test]
fn a_launch_takes_about_the_promised_time_where_f64_is_slow() {
    let points = random::<f64>(2_000_000);
    for card in [DESKTOP, LAPTOP, H100] {
        let longest = |launches: Vec<Launched>, entry: &str, pairs_in_a_block: f64| {
            // The launches that clear and gather have a thread for each row, and little to do.
            let for_each_row = points.len().div_ceil(128) as u32;
            let sweeps = launches
                .iter()
                .filter(|it| it.entry.starts_with(entry) && it.blocks != for_each_row);
            let blocks = sweeps.map(|it| it.blocks).max().unwrap();
            let seconds = f64::from(blocks) * pairs_in_a_block * 25.0 * f64::from(card.f64_ratio)
                / card.f32_per_second;
            assert!(seconds < 0.15, "{entry} takes {seconds} s on {card:?}");
            assert!(
                blocks >= card.multiprocessors,
                "{entry} leaves {card:?} idle"
            );
        };
        let per_point = |mirrors| {
            first_launches(card, |device, progress| {
                let device = device.clone().always_saving_pairs(mirrors);
                device
                    .pairs(&points)
                    .progress(progress)
                    .per_point()
                    .reduce(InverseDistance::new(), Sum)
                    .map(drop)
            })
        };
        let in_a_task = 256.0 * 32768.0;
        longest(per_point(false), "by_row", in_a_task);
        longest(per_point(true), "by_row", 4.0 * 512.0 * 512.0);
        let histogram = first_launches(card, |device, progress| {
            let device = device.clone().always_saving_pairs(false);
            device
                .histogram(&points, &Bins::linear(7, 0.0..=2.0)?)
                .progress(progress)
                .run()
                .map(drop)
        });
        longest(histogram, "histogram", in_a_task);
    }
}

/// The bins take in every pair, so pruning saves nothing.
#[test]
fn a_pruned_histogram_stays_inside_a_watchdog() {
    let (points, bins) = (
        random::<f64>(2_000_000),
        Bins::linear(7, 0.0..=2.0).unwrap(),
    );
    for card in [DESKTOP, LAPTOP] {
        let (sender, launches) = channel();
        let emulator = Emulator::new(0).as_card(card).without_running();
        let device = emulator.reporting_launches(sender).into_device();
        device.histogram(&points, &bins).run().unwrap();
        let launches = launches.try_iter().filter(|it| it.entry == "histogram_f64");
        let blocks = Vec::from_iter(launches.map(|it| f64::from(it.blocks)));
        // Each point meets every other, or half of them, in the blocks of all launches together.
        let pairs_in_a_block = (points.len() as f64).powi(2) / blocks.iter().sum::<f64>();
        let waves = (blocks[0] / f64::from(card.multiprocessors)).ceil();
        let seconds =
            waves * f64::from(card.multiprocessors * card.f64_ratio) * pairs_in_a_block * 25.0
                / card.f32_per_second;
        assert!(seconds < 1.0, "{seconds} s on {card:?}");
    }
}

#[test]
fn ranks_with_different_cards_choose_alike() {
    let points = random::<f64>(300_000);
    for (cards, expected) in [
        ([H100, LAPTOP], Backend::Cpu),
        ([H100; 2], Backend::Cuda(0)),
    ] {
        for per_point in [false, true] {
            let backends = on_ranks(2, |ranks, rank| {
                let emulator = Emulator::new(0).as_card(cards[rank]).without_running();
                let (device, mut backend) = (Device::auto_with_driver(Box::new(emulator)), None);
                let pairs = device.pairs(&points).across(ranks).progress(|progress| {
                    backend = Some(progress.backend);
                    ControlFlow::Break(())
                });
                let outcome = match per_point {
                    true => pairs.per_point().reduce(Distance, Sum).map(drop),
                    false => pairs.reduce(Distance, Sum).map(drop),
                };
                assert!(outcome.is_err());
                backend
            });
            // A rank can learn that the other has cancelled before it reports.
            assert!(backends.contains(&Some(expected)), "{backends:?}");
            assert!(
                backends
                    .iter()
                    .flatten()
                    .all(|&backend| backend == expected)
            );
        }
    }
}

#[test]
fn a_cap_on_registers_holds_for_its_own_architecture() {
    let points = vec![[1.0_f32; 2]; 100];
    for (card, cap) in [(H100, Some(56)), (DESKTOP, None), (LAPTOP, None)] {
        let launches = first_launches(card, |device, progress| {
            device
                .pairs(&points)
                .progress(progress)
                .reduce(InverseDistance::new(), Sum)
                .map(drop)
        });
        let pairs = launches.iter().find(|it| it.entry == "pairs_f32_BuiltIn");
        assert_eq!(pairs.unwrap().options.most_registers, cap);
    }
}

fn reversed(device: &Device, kernels: Kernels, bytes: u32) -> Result<Vec<u32>> {
    let (device, count) = (device.clone().with_kernels(kernels)?, bytes / 4);
    // SAFETY: the kernel stores `count` words.
    unsafe { run_kernel(&device, count as usize, |output| Reverse { output, count }) }
}

fn check_shared_memory(device: &Device, most: u32) {
    for bytes in [48 << 10, 49 << 10, most] {
        assert_eq!(
            reversed(device, PROBE_KERNELS, bytes).unwrap(),
            Vec::from_iter((0..bytes / 4).rev())
        );
    }
    let refusal = reversed(device, PROBE_KERNELS, most + 512)
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains(&format!("has {most} for a block")),
        "{refusal}"
    );
}

#[test]
fn a_kernel_gets_as_much_shared_memory_as_the_card_has() {
    check_shared_memory(
        &Emulator::new(0).as_card(LAPTOP).into_device(),
        LAPTOP.most_shared_bytes,
    );
}

#[test]
fn a_module_for_a_newer_card_is_refused_by_name() {
    let on = |card| Emulator::new(0).as_card(card).into_device();
    let ptx = tuplewise::internal::only_entry(include_str!("../../probe/probe.ptx"), "reverse");
    // SAFETY: only the emulator gets it, which reads no instruction.
    let newer = unsafe { Kernels::from_ptx(ptx.replace(".target sm_70", ".target sm_86").leak()) };
    assert_eq!(reversed(&on(DESKTOP), newer, 512).unwrap().len(), 128);
    let refusal = reversed(&on(LAPTOP), newer, 512).unwrap_err().to_string();
    assert!(
        refusal.contains("reverse needs compute capability 8.6, and cuda:0 has 7.5"),
        "{refusal}"
    );

    let pascal = on(Card {
        capability: (6, 1),
        ..LAPTOP
    });
    let refusal = pascal.pairs(&[0.0, 2.0]).reduce(Distance, Sum).unwrap_err();
    assert!(matches!(refusal, Error::NoGpu { .. }), "{refusal}");
}

/// A formula's constants are part of its kernel.
fn check_many_formulas(device: &Device) {
    let sum = |number: usize| {
        let formula = Formula::new(&format!("c0 + {number}")).unwrap();
        let mapped = device.product([&[1.0_f32, 2.0]]).map(&formula);
        assert_eq!(mapped.reduce(Sum).unwrap(), (3 + 2 * number) as f64);
    };
    // The first ones are unloaded on the way, and have to be loaded again.
    (1..MOST_KERNELS + 20).chain(1..5).for_each(sum);
}

#[test]
fn the_kernels_that_were_used_longest_ago_are_unloaded() {
    let emulator = Emulator::new(0);
    let loaded = emulator.kernel_count();
    check_many_formulas(&emulator.into_device());
    assert_eq!(loaded(), MOST_KERNELS);
}

#[test]
fn results_for_the_host_do_not_make_a_small_job_take_the_gpu() {
    let (launches, launched) = channel();
    let emulator = Emulator::new(0).reporting_launches(launches);
    let device = Device::auto_with_driver(Box::new(emulator)).with_results_for_the_host();
    let (points, keys) = (random::<f32>(9), [0_u8; 9]);
    let (formula, bins) = (
        Formula::new("c0").unwrap(),
        Bins::linear(2, 0.0..=1.0).unwrap(),
    );
    let neighbors = || device.neighbors(&points, Metric::Euclidean);
    let backends = || -> Result<_> {
        Ok([
            (device
                .pairs(&points)
                .per_point()
                .reduce_resident(Distance, Sum)?)
            .backend(),
            (device
                .pairs(&points)
                .gradient_resident(Distance)?
                .derivatives)
                .backend(),
            (device.distances(&points, Metric::Cosine).run_resident()?).backend(),
            neighbors().nearest_resident(1)?.indices.backend(),
            neighbors().within_resident(0.5)?.pairs.backend(),
            (device.histogram(&points, &bins).run_resident()?.counts).backend(),
            device.product([&keys]).run_resident()?.backend(),
            (device
                .product([&keys])
                .map(&formula)
                .smallest_resident(1)?
                .rows)
                .backend(),
            device.unique(&points).run_resident()?.rows.backend(),
            device.columns(&points).reduce_resident(Sum)?.backend(),
            (device
                .columns(&points)
                .by(&keys)
                .reduce_resident(Sum)?
                .values)
                .backend(),
        ])
    };
    assert_eq!(backends().unwrap(), [Backend::Cpu; 11]);
    assert_eq!(launched.try_iter().count(), 0);
}

gpu_test! {
    fn the_gpu_loads_again_a_kernel_that_it_unloaded() {
        check_many_formulas(&Device::cuda(0).unwrap());
    }

    fn the_gpu_gives_all_its_shared_memory() {
        let card = open_gpu(0).unwrap().card();
        assert_eq!(card.capability, Device::gpus().unwrap()[0].capability);
        assert!(card.most_shared_bytes >= 64 << 10 && card.f64_ratio >= 2 && card.f32_per_second > 1e11);
        check_shared_memory(&equipment::devices::gpu(), card.most_shared_bytes);
    }

    fn the_gpu_gives_the_same_results_as_a_slow_card_without_pools() {
        let driver = open_gpu(0).unwrap();
        let card = Card { capability: driver.card().capability, has_memory_pools: false, ..SLOW_CARD };
        assert!(results_on(&Device::posing_as(driver, card)) == results_on(&equipment::devices::gpu()));
    }
}
