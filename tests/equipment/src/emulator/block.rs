//! Runs a launch block by block, with a coroutine for each thread. A thread runs until it reaches a
//! shuffle or a barrier.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ptr::null;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use tuplewise::internal::LoadOptions;
use tuplewise_gpu::arch::emulated::{Fragment, Fragments, Thread};
use tuplewise_gpu::arch::warp::WARP_SIZE;

use super::formula;
use super::memory::Map;
use super::shared::{Access, Shared};

/// Room for a panic's backtrace too.
const STACK_BYTES: usize = 512 << 10;

thread_local! {
    static RUNNING: Cell<*const Context> = const { Cell::new(null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// What all the threads of a launch see.
pub struct Launch {
    /// The size of the grid.
    pub blocks: u32,
    /// The size of a block.
    pub threads: u32,
    /// The size of a block's shared memory.
    pub shared_bytes: u32,
    /// What the kernel was loaded with.
    pub options: LoadOptions,
    /// The memory that may be touched.
    pub memory: Map,
}

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Exchange(u32),
    Barrier,
    End,
}

type Lane = Coroutine<(), Stop, ()>;
type Offers = [u32; WARP_SIZE as usize];

impl Launch {
    /// Calls `body` as each thread of each block.
    pub fn run(&self, random: &mut Rng, body: impl Fn() + Copy + 'static) {
        let _leave = Leave;
        let slots = self.options.constants.iter().map(|&(slot, _)| slot + 1);
        let constants = (0..slots.max().unwrap_or(0)).map(|slot| self.options.constant(slot));
        let constants = Vec::from_iter(constants);
        let mut blocks: Vec<u32> = (0..self.blocks).collect();
        random.shuffle(&mut blocks);
        for block in blocks {
            self.run_block(block, &constants, random, body);
        }
    }

    fn run_block(
        &self,
        block: u32,
        constants: &[Option<u32>],
        random: &mut Rng,
        body: impl Fn() + Copy + 'static,
    ) {
        let state = Block {
            launch: self,
            constants,
            index: block,
            shared: RefCell::new(Shared::new(self.shared_bytes)),
            votes: Cell::new(false),
            any_vote: Cell::new(false),
            offers: Cell::default(),
            fragments: RefCell::default(),
        };
        let block = (&raw const state).cast::<Block<'static>>();
        let start = |thread| {
            let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
            let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).unwrap());
            Lane::with_stack(stack, move |yielder, _| {
                let context = Context {
                    yielder,
                    block,
                    thread,
                    warp_barriers: Cell::new(0),
                    turn: Cell::new(0),
                    groups: Cell::new(0),
                    copies: RefCell::default(),
                };
                RUNNING.set(&context);
                body();
                assert!(
                    context.copies.take().is_empty(),
                    "a copy outlives its thread"
                );
            })
        };
        let mut lanes: Vec<Lane> = (0..self.threads).map(start).collect();

        let mut warps: Vec<_> = lanes.chunks_mut(WARP_SIZE as usize).collect();
        loop {
            random.shuffle(&mut warps);
            let stops: Vec<Stop> = warps
                .iter_mut()
                .map(|warp| run_warp(warp, &state.offers))
                .collect();
            assert!(
                stops.iter().all(|&stop| stop == stops[0]),
                "some threads miss a barrier"
            );
            if stops[0] == Stop::End {
                break;
            }
            state.shared.borrow_mut().pass_barrier();
            state.any_vote.set(state.votes.take());
        }
        SPARE_STACKS.with_borrow_mut(|spare| spare.extend(lanes.into_iter().map(Lane::into_stack)));
    }
}

/// Forgets the last thread's context when a launch ends or panics, as that thread's stack is then gone.
struct Leave;

impl Drop for Leave {
    fn drop(&mut self) {
        RUNNING.set(null());
    }
}

/// Takes a warp from the last barrier, through its shuffles, to the next or to its end.
fn run_warp(lanes: &mut [Lane], offers: &Cell<Offers>) -> Stop {
    loop {
        let stops: [Stop; WARP_SIZE as usize] =
            std::array::from_fn(|lane| match lanes[lane].resume(()) {
                CoroutineResult::Yield(stop) => stop,
                CoroutineResult::Return(()) => Stop::End,
            });
        if stops.iter().all(|&stop| stop == stops[0]) && !matches!(stops[0], Stop::Exchange(_)) {
            return stops[0];
        }
        offers.set(stops.map(|stop| match stop {
            Stop::Exchange(value) => value,
            _ => panic!("some threads miss a shuffle or a barrier"),
        }));
    }
}

/// What a block's threads share.
struct Block<'a> {
    launch: &'a Launch,
    /// By slot, as a kernel reads them in its innermost loops.
    constants: &'a [Option<u32>],
    index: u32,
    shared: RefCell<Shared>,
    /// Whether any thread at the coming barrier has voted `true`.
    votes: Cell<bool>,
    /// The same, for the last barrier.
    any_vote: Cell<bool>,
    /// What the running warp's lanes gave to its last shuffle.
    offers: Cell<Offers>,
    /// What they gave to its last two matrix instructions, as one lane goes on before the next has read.
    fragments: RefCell<[Fragments; 2]>,
}

/// One thread's view. It lives on that thread's stack, and its pointers outlive the thread.
struct Context {
    block: *const Block<'static>,
    yielder: *const Yielder<(), Stop>,
    thread: u32,
    /// As in [`Access`].
    warp_barriers: Cell<u16>,
    /// Which of the block's fragments it fills next.
    turn: Cell<usize>,
    /// The groups of copies that it has committed.
    groups: Cell<usize>,
    /// The group, the place and the bytes of each copy that it has not waited for.
    copies: RefCell<VecDeque<(usize, u32, [u8; 16])>>,
}

impl Context {
    fn block(&self) -> &Block<'_> {
        // SAFETY: `run_block` keeps the block until all its threads have ended.
        unsafe { &*self.block }
    }

    fn access(&self) -> Access {
        Access {
            thread: self.thread as u16,
            warp_barriers: self.warp_barriers.get(),
        }
    }

    fn stop(&self, stop: Stop) {
        // SAFETY: the yielder lives as long as this thread's coroutine, whose stack holds `self`.
        unsafe { &*self.yielder }.suspend(stop);
        RUNNING.set(self);
    }
}

impl Thread for Context {
    fn thread_index(&self) -> u32 {
        self.thread
    }

    fn block_index(&self) -> u32 {
        self.block().index
    }

    fn load_time_constant(&self, slot: usize) -> u32 {
        let value = self.block().constants.get(slot).copied().flatten();
        value.expect("the manifest declares the constant, and the host has set it")
    }

    fn formula(&self, purpose: usize, lanes: usize, operand: &dyn Fn(usize) -> f64) -> f64 {
        let splice = self.block().launch.options.formula.as_ref();
        formula::evaluate(
            splice.expect("it was loaded with a formula"),
            purpose,
            lanes,
            operand,
        )
    }

    fn sync_threads_or(&self, vote: bool) -> bool {
        self.block().votes.update(|any| any | vote);
        self.stop(Stop::Barrier);
        self.block().any_vote.get()
    }

    fn sync_warp(&self) {
        self.stop(Stop::Exchange(0));
        self.warp_barriers.update(|count| count.wrapping_add(1));
    }

    fn exchange(&self, value: u32) -> Offers {
        self.stop(Stop::Exchange(value));
        self.block().offers.get()
    }

    fn share(&self, words: Fragment, read: &mut dyn FnMut(&Fragments)) {
        let turn = self.turn.replace(self.turn.get() ^ 1);
        self.block().fragments.borrow_mut()[turn][(self.thread % WARP_SIZE) as usize] = words;
        self.stop(Stop::Exchange(0));
        read(&self.block().fragments.borrow()[turn]);
    }

    /// A copy may land at any time, so it spoils its place at once, and fills it only when it is waited for.
    fn start_copy(&self, address: u32, bytes: [u8; 16]) {
        self.store_shared(address, &[0xff; 16]);
        let copy = (self.groups.get(), address, bytes);
        self.copies.borrow_mut().push_back(copy);
    }

    fn commit_copies(&self) {
        self.groups.update(|groups| groups + 1);
    }

    fn wait_for_copies(&self, pending: usize) {
        let (mut copies, groups) = (self.copies.borrow_mut(), self.groups.get());
        while let Some((_, address, bytes)) = copies.pop_front_if(|copy| copy.0 + pending < groups)
        {
            self.store_shared(address, &bytes);
        }
    }

    fn update_shared(&self, address: u32, update: &dyn Fn(u32) -> u32) -> u32 {
        self.block()
            .shared
            .borrow_mut()
            .update(self.access(), address, update)
    }

    fn load_shared(&self, address: u32, bytes: &mut [u8]) {
        self.block()
            .shared
            .borrow_mut()
            .load(self.access(), address, bytes);
    }

    fn store_shared(&self, address: u32, bytes: &[u8]) {
        self.block()
            .shared
            .borrow_mut()
            .store(self.access(), address, bytes);
    }

    fn check_global(&self, address: u64, bytes: usize, alignment: usize) {
        self.block().launch.memory.check(address, bytes, alignment);
    }
}

#[unsafe(no_mangle)]
fn tuplewise_emulated_thread() -> &'static dyn Thread {
    // SAFETY: it is null outside a launch. Inside one, a thread sets its own context whenever it resumes.
    unsafe { RUNNING.get().as_ref() }.expect("a kernel's body runs only in the emulator")
}
