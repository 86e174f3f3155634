//! A device stays usable, and keeps nothing, whatever befalls its jobs.

use std::ops::ControlFlow;

use equipment::emulator::Emulator;
use equipment::{devices, gpu_test, on_every_device};
use tuplewise::reductions::Sum;
use tuplewise::{Device, Error, Formula, Metric, Progress, Table};

use crate::jobs::{self, Call, bits, points};

on_every_device!(many_threads_share_a_device, a_callback_that_panics);

fn every_result(device: &Device, points: &Table<f32>) -> Vec<Vec<u64>> {
    let results = jobs::all()
        .into_iter()
        .map(|(_, job)| job(&Call::new(device, points)));
    results.map(|result| bits(result.unwrap())).collect()
}

fn many_threads_share_a_device(device: &Device) {
    let tables =
        Vec::from_iter((0..8).map(|thread| device.upload(&points(40 + thread % 3)).unwrap()));
    let together = std::thread::scope(|scope| {
        let start = |points| {
            scope.spawn(move || {
                let results = every_result(device, points);
                device.trim().unwrap();
                [results, every_result(device, points)]
            })
        };
        let threads = Vec::from_iter(tables.iter().map(start));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    for (points, results) in tables.iter().zip(together) {
        let alone = every_result(device, points);
        assert!(results.iter().all(|results| *results == alone));
    }
}

fn a_callback_that_panics(device: &Device) {
    let points = points::<f32>(50);
    let before = every_result(device, &Table::from(&points));
    let is_clear =
        |error: Error| matches!(&error, Error::Panicked { message, .. } if message == "on purpose");
    for is_late in [false, true] {
        let progress = |progress: Progress| {
            assert!(is_late && progress.done == 0, "on purpose");
            ControlFlow::Continue(())
        };
        for (name, job) in jobs::all() {
            let call = Call {
                progress: &progress,
                ..Call::new(device, &points)
            };
            assert!(job(&call).is_err_and(is_clear), "{name}");
        }
    }
    let (list, all) = ([1.0_f32, 2.0], Formula::new("1").unwrap());
    let streams: [Result<(), Error>; _] = [
        device
            .distances(&points, Metric::Euclidean)
            .stream(|_| panic!("on purpose")),
        device
            .neighbors(&points, Metric::Euclidean)
            .stream_within(1.0, |_| panic!("on purpose")),
        device.product([&list]).stream(|_| panic!("on purpose")),
        device
            .product([&list])
            .filter(&all)
            .stream(|_| panic!("on purpose")),
    ];
    assert!(
        streams
            .into_iter()
            .all(|outcome| outcome.is_err_and(is_clear))
    );
    assert!(every_result(device, &Table::from(&points)) == before);
}

fn is_out_of_memory(error: &Error) -> bool {
    match error {
        Error::ResultTooLarge { cause, .. } => is_out_of_memory(cause),
        error => matches!(error, Error::OutOfMemory { .. }),
    }
}

#[test]
fn any_allocation_of_the_emulator_can_fail() {
    let emulator = Emulator::new(0);
    let (memory, points) = (emulator.memory(), points::<f32>(21));
    let device = emulator.into_device();
    for device in [device.clone(), device.always_saving_pairs(true)] {
        for (name, job) in jobs::all() {
            let call = Call::new(&device, &points);
            let expected = bits(job(&call).unwrap());
            for allowed in 0.. {
                device.trim().unwrap();
                assert_eq!(memory.in_use(), 0, "{name}");
                memory.allow(allowed);
                match job(&call) {
                    Err(error) => assert!(is_out_of_memory(&error), "{name}: {error}"),
                    Ok(found) => {
                        assert!(allowed > 0 && bits(found) == expected, "{name}");
                        break;
                    }
                }
            }
            memory.allow(usize::MAX);
        }
    }
}

fn refuses_the_tables_of(owner: &Device, others: &[Device]) {
    let points = owner.upload(&points::<f32>(20)).unwrap();
    let list = owner.upload(&[1.0_f32]).unwrap();
    let is_clear = |error: Error| error.to_string().contains("uploaded to another device");
    for device in others {
        // The others make their lists on the host.
        for (name, job) in jobs::all()
            .into_iter()
            .filter(|(name, _)| !name.contains("product"))
        {
            assert!(
                job(&Call::new(device, &points)).is_err_and(is_clear),
                "{name}"
            );
        }
        let (product, value) = (|| device.product([&list]), Formula::new("c0").unwrap());
        assert!(product().run().is_err_and(is_clear));
        assert!(product().map(&value).reduce(Sum).is_err_and(is_clear));
        assert!(device.upload(&points).is_err_and(is_clear));
        assert!(
            device
                .add_scaled(&points, 1.0, &points)
                .is_err_and(is_clear)
        );
    }
}

#[test]
fn a_table_from_another_device_is_an_error() {
    refuses_the_tables_of(
        &devices::emulator(),
        &[devices::emulator(), Device::cpu(), Device::auto()],
    );
}

gpu_test! {
    fn a_table_from_another_gpu_device_is_an_error() {
        refuses_the_tables_of(&devices::gpu(), &[Device::cuda(0).unwrap(), Device::cpu()]);
    }
}

/// These watch or limit a whole process, so each runs in one of its own.
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
mod alone {
    use std::process::Command;
    use std::{env, fs, thread};

    use super::*;

    fn in_its_own_process(body: impl FnOnce()) {
        const MARK: &str = "TUPLEWISE_TEST_IS_ALONE";
        if env::var_os(MARK).is_some() {
            return body();
        }
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args([
                "--include-ignored",
                "--exact",
                thread::current().name().unwrap(),
            ])
            .env(MARK, "1");
        let output = command.output().unwrap();
        let [out, err] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(
            output.status.success() && out.contains("1 passed"),
            "{out}{err}"
        );
    }

    /// Whatever has come from `malloc`, a driver's allocations too.
    fn heap_bytes() -> usize {
        // SAFETY: it only reads the allocator's counters.
        let heap = unsafe { libc::mallinfo2() };
        heap.uordblks + heap.hblkhd
    }

    /// Some fail or are cancelled. `gpu_bytes` are those in use, after a trim.
    fn ten_thousand_calls_leak_nothing(device: &Device, gpu_bytes: impl Fn() -> u64) {
        let (jobs, limited) = (jobs::all(), device.clone().with_memory_limit(1));
        let make_calls = |count: usize| {
            for (number, (name, job)) in jobs.iter().cycle().enumerate().take(count) {
                let round = number / jobs.len();
                let points = points::<f32>(6 + round % 5);
                let call = match round % 4 {
                    0 => Call::new(device, &points),
                    1 => Call::new(device, device.upload(&points).unwrap()),
                    2 => Call {
                        progress: &|_| ControlFlow::Break(()),
                        ..Call::new(device, &points)
                    },
                    _ => Call::new(&limited, &points),
                };
                assert_eq!(job(&call).is_ok(), round % 4 < 2, "{name} in round {round}");
            }
            device.trim().unwrap();
            (heap_bytes(), gpu_bytes())
        };
        // Each variant of a kernel is compiled, and kept, at its first use.
        let (before, after) = (make_calls(40 * jobs.len()), make_calls(10_000));
        // The least leak would be 32 bytes a call.
        assert!(
            after.0 < before.0 + 64_000 && after.1 == before.1,
            "{before:?}, then {after:?}"
        );
    }

    #[test]
    fn the_cpu_leaks_nothing() {
        in_its_own_process(|| {
            ten_thousand_calls_leak_nothing(&Device::cpu().with_threads(2).unwrap(), || 0)
        });
    }

    gpu_test! {
        fn the_gpu_leaks_nothing() {
            use tuplewise::cust::sys::{self, CUmemPool_attribute, CUpointer_attribute};

            in_its_own_process(|| {
                let device = devices::gpu();
                let table = device.upload(&[1_u8]).unwrap();
                ten_thousand_calls_leak_nothing(&device, || {
                    let (mut pool, mut bytes): (sys::CUmemoryPool, u64) = (std::ptr::null_mut(), 0);
                    let its_pool = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
                    let in_use = CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
                    // SAFETY: each writes one value of that type.
                    unsafe {
                        sys::cuPointerGetAttribute(
                            (&raw mut pool).cast(),
                            its_pool,
                            table.device_address().unwrap(),
                        );
                        sys::cuMemPoolGetAttribute(pool, in_use, (&raw mut bytes).cast());
                    }
                    assert!(bytes > 0, "the table is in the pool");
                    bytes
                });
            });
        }
    }

    #[test]
    fn running_out_of_the_hosts_memory_is_an_error() {
        in_its_own_process(|| {
            let (device, few) = (Device::cpu().with_threads(1).unwrap(), points::<f32>(50));
            let before = every_result(&device, &Table::from(&few));
            let status = fs::read_to_string("/proc/self/statm").unwrap();
            let pages: u64 = status.split(' ').next().unwrap().parse().unwrap();
            let most = pages * 4096 + (256 << 20);
            assert_eq!(
                // SAFETY: it limits this process, which runs nothing else.
                unsafe {
                    libc::setrlimit(
                        libc::RLIMIT_AS,
                        &libc::rlimit {
                            rlim_cur: most,
                            rlim_max: most,
                        },
                    )
                },
                0
            );

            let many = Table::from_strides(&[0.5_f32], (100_000_000, 3), (0, 0)).unwrap();
            let large = [
                "sums per point",
                "a gradient",
                "pairs with a cutoff",
                "square distances",
                "the nearest",
                "those within",
                "unique rows",
            ];
            for name in large {
                let (_, job) = jobs::all().into_iter().find(|job| job.0 == name).unwrap();
                let error = job(&Call::new(&device, &many)).unwrap_err();
                assert!(is_out_of_memory(&error), "{name}: {error}");
            }
            let (grid, all) = (
                || device.product_of_indices::<u32>([20_000; 2]),
                Formula::new("1").unwrap(),
            );
            assert!(is_out_of_memory(&grid().run().unwrap_err()));
            assert!(is_out_of_memory(&grid().filter(&all).run().unwrap_err()));
            assert!(is_out_of_memory(
                &grid().map(&all).smallest(1 << 30).unwrap_err()
            ));
            assert!(every_result(&device, &Table::from(&few)) == before);
        });
    }
}
