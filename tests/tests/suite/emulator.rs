//! The emulator catches the faults that it is there to catch.

use equipment::emulator::{Launch, Memory};
use fastrand::Rng;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::shared::Shared;
use tuplewise_gpu::arch::thread::{sync_threads, sync_threads_or, thread_idx_x};
use tuplewise_gpu::arch::warp::{shuffle_down, sync_warp};

/// Runs one block, whose threads get their index and an array of eight values.
fn run(body: unsafe fn(u32, Global<f32>)) {
    let memory = Memory::default();
    let array = Global::new(memory.allocate(32));
    let launch = Launch {
        blocks: 1,
        threads: 128,
        shared_bytes: 4 * 128,
        options: Default::default(),
        memory: memory.map(),
    };
    // SAFETY: the emulator panics before a faulty access happens.
    launch.run(&mut Rng::with_seed(0), move || unsafe {
        body(thread_idx_x(), array)
    });
}

fn word(number: u32) -> Shared<u32> {
    Shared::at(4 * number)
}

macro_rules! faults {
    ($($name:ident: $message:literal, |$thread:pat_param, $array:pat_param| $body:expr;)*) => {$(
        #[test]
        #[should_panic(expected = $message)]
        fn $name() {
            // SAFETY: as in `run`.
            run(|$thread, $array| unsafe { $body; });
        }
    )*};
}

faults! {
    load_past_the_end: "outside any allocation", |_, array| array.skip(8).load();
    misaligned_vector: "misaligned", |_, array| array.skip(1).load_vector::<[f32; 4]>();
    shared_past_the_end: "outside shared memory", |_, _| word(128).store(0);
    unwritten_shared_word: "unwritten", |_, _| word(3).load::<u32>();
    two_writers: "race", |thread, _| word(thread / 2).store(0);
    missing_second_barrier: "race", |thread, _| {
        word(thread).store(0);
        sync_threads();
        word(thread).store::<u32>(word(thread ^ 32).load());
    };
    only_a_shuffle_between: "race", |thread, _| {
        word(thread).store(0);
        shuffle_down(0, 1);
        word(thread ^ 1).load::<u32>();
    };
    only_a_warps_barrier_between_warps: "race", |thread, _| {
        sync_warp();
        if thread % 32 == 0 { word(0).store(0) }
    };
    a_store_beside_its_warps_loads: "race", |thread, _| {
        word(thread).store(0);
        sync_warp();
        word(thread & !31).load::<u32>();
        shuffle_down(0, 1);
        word(thread).store(1);
    };
    barrier_in_one_warp: "miss a barrier", |thread, _| if thread < 32 { sync_threads() };
    shuffle_in_a_branch: "miss a shuffle", |thread, _| if thread != 5 { shuffle_down(0, 1); };
}

#[test]
fn a_sound_kernel_sees_what_a_gpu_would_show_it() {
    // SAFETY: each thread writes its own word, and all reach the barrier and the shuffle.
    run(|thread, array| unsafe {
        assert!(array.skip(7).load().is_nan());
        word(thread).store(thread);
        sync_warp();
        assert_eq!(word(thread ^ 1).load::<u32>(), thread ^ 1);
        assert_eq!(word(thread & !31).load::<u32>(), thread & !31);
        sync_warp();
        word(thread).store(thread);
        assert!(sync_threads_or(thread == 77) && !sync_threads_or(false));
        assert_eq!(word(127 - thread).load::<u32>(), 127 - thread);
        let expected = if thread % 32 < 29 { thread + 3 } else { thread };
        assert_eq!(shuffle_down(thread, 3), expected);
    });
}
