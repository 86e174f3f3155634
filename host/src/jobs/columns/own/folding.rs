//! The few loops that are compiled for each reduction.

use std::convert::identity;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use tuplewise_gpu::Reduction;

use crate::Element;
use crate::base::tree::Tree;
use crate::jobs::columns::cpu::{LANES, STEPS_IN_A_BATCH};
use crate::runtime::simd::InstructionSet;

/// A reduction of one type of cell. Its states are bytes of any alignment, one state after another.
pub(crate) trait Folding: Sync {
    fn state_bytes(&self) -> usize;

    /// Makes each state the identity.
    fn clear(&self, states: &mut [u8]);

    /// Combines each state with the later one of the same number.
    fn merged(&self, earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8>;

    /// Merges into a state, by the fixed tree, those that come after it.
    fn merge_tree(&self, first: &mut [u8], later: &mut dyn Iterator<Item = &[u8]>);

    /// Adds to each of [`LANES`] states its cell at each step. That lies in the column of the state's
    /// start, and the step's number of rows `below` it. `present` has a bit for each state and step.
    ///
    /// # Safety
    /// Each step has a cell for each state, side by side.
    unsafe fn add_batch(
        &self,
        states: &mut [u8],
        steps: &[*const u8; STEPS_IN_A_BATCH],
        starts: &[[usize; 2]; LANES],
        below: &[usize; STEPS_IN_A_BATCH],
        present: Option<&[u32; LANES]>,
    );

    /// The same for one step, of as many states as there are starts.
    ///
    /// # Safety
    /// As for [`Folding::add_batch`].
    unsafe fn add_step(
        &self,
        states: &mut [u8],
        cells: *const u8,
        starts: &[[usize; 2]],
        below: usize,
    );

    /// Makes a state of the cells in these rows of a column.
    ///
    /// # Safety
    /// There is a cell for each row, side by side.
    unsafe fn fold_run(&self, state: &mut [u8], cells: *const u8, rows: &[u32], column: usize);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Unaligned<S>(S);

pub(super) struct Loops<Q, T> {
    reduction: Q,
    instruction_set: InstructionSet,
    cell: PhantomData<T>,
}

impl<Q: Reduction, T: Element + Into<Q::Value>> Loops<Q, T> {
    pub fn new(reduction: Q, instruction_set: InstructionSet) -> Self {
        const { assert!(size_of::<Q::State>() > 0, "a reduction's state has a field") };
        Self {
            reduction,
            instruction_set,
            cell: PhantomData,
        }
    }

    fn typed(states: &mut [u8]) -> &mut [Unaligned<Q::State>] {
        cast_slice_mut(states)
    }

    /// # Safety
    /// There is a cell of that number.
    #[inline(always)]
    unsafe fn add(
        &self,
        state: Q::State,
        (cells, number): (*const u8, usize),
        (row, column): (usize, usize),
    ) -> Q::State {
        // SAFETY: `cells` has a cell of this number, which the caller guarantees.
        let cell = unsafe { cells.cast::<T>().add(number).read() };
        let lifted = self
            .reduction
            .lift(cell.into(), (row as u64, column as u64));
        self.reduction.combine(state, lifted)
    }
}

impl<Q: Reduction, T: Element + Into<Q::Value>> Folding for Loops<Q, T> {
    fn state_bytes(&self) -> usize {
        size_of::<Q::State>()
    }

    fn clear(&self, states: &mut [u8]) {
        Self::typed(states).fill(Unaligned(self.reduction.identity()));
    }

    fn merged(&self, mut earlier: Vec<u8>, later: Vec<u8>) -> Vec<u8> {
        let later: &[Unaligned<Q::State>] = cast_slice(&later);
        for (earlier, later) in Self::typed(&mut earlier).iter_mut().zip(later) {
            earlier.0 = self.reduction.combine(earlier.0, later.0);
        }
        earlier
    }

    fn merge_tree(&self, first: &mut [u8], later: &mut dyn Iterator<Item = &[u8]>) {
        let (first, mut tree) = (&mut Self::typed(first)[0], Tree::new());
        let merge = |earlier, later| self.reduction.combine(earlier, later);
        for state in std::iter::once(first.0).chain(later.map(pod_read_unaligned)) {
            tree.push_by(state, merge);
        }
        first.0 = tree.take_root_by(merge).expect("it has the first");
    }

    #[allow(
        clippy::needless_range_loop,
        reason = "a lane is an index of every array"
    )]
    unsafe fn add_batch(
        &self,
        states: &mut [u8],
        steps: &[*const u8; STEPS_IN_A_BATCH],
        starts: &[[usize; 2]; LANES],
        below: &[usize; STEPS_IN_A_BATCH],
        present: Option<&[u32; LANES]>,
    ) {
        let states: &mut [_; LANES] = Self::typed(states).try_into().expect("it is a strip");
        let add_lane = identity(
            #[inline(always)]
            |state: &mut Unaligned<Q::State>, lane: usize, present: u32| {
                let (mut sum, [row, column]) = (state.0, starts[lane]);
                for step in 0..STEPS_IN_A_BATCH {
                    if present & 1 << step != 0 {
                        let place = (row + below[step], column);
                        // SAFETY: each step has a cell for each lane, which the caller guarantees.
                        sum = unsafe { self.add(sum, (steps[step], lane), place) };
                    }
                }
                state.0 = sum;
            },
        );
        self.instruction_set.vectorise(
            states,
            #[inline(always)]
            |states| match present {
                None => {
                    for lane in 0..LANES {
                        add_lane(&mut states[lane], lane, u32::MAX);
                    }
                }
                Some(present) => {
                    for lane in 0..LANES {
                        add_lane(&mut states[lane], lane, present[lane]);
                    }
                }
            },
        );
    }

    unsafe fn add_step(
        &self,
        states: &mut [u8],
        cells: *const u8,
        starts: &[[usize; 2]],
        below: usize,
    ) {
        // Borrowed values would be read again after each store, and the loop not vectorised.
        self.instruction_set.vectorise(
            &mut Self::typed(states),
            #[inline(always)]
            move |states| {
                for (lane, (state, &[row, column])) in states.iter_mut().zip(starts).enumerate() {
                    // SAFETY: `cells` has a cell for each start, which the caller guarantees.
                    state.0 = unsafe { self.add(state.0, (cells, lane), (row + below, column)) };
                }
            },
        );
    }

    unsafe fn fold_run(&self, state: &mut [u8], cells: *const u8, rows: &[u32], column: usize) {
        // It has no vectors, but a fused multiply-add is otherwise a call.
        self.instruction_set.vectorise(
            &mut Self::typed(state)[0],
            #[inline(always)]
            |result| {
                let mut state = self.reduction.identity();
                for (step, &row) in rows.iter().enumerate() {
                    // SAFETY: `cells` has a cell for each row, which the caller guarantees.
                    state = unsafe { self.add(state, (cells, step), (row as usize, column)) };
                }
                result.0 = state;
            },
        );
    }
}
