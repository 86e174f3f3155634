//! A formula as the function of a batch of pairs, in the same schedules as a term in Rust.

use tuplewise_gpu::Pair;
use tuplewise_gpu::math::vector::{MOST_LANES, Vector};
use tuplewise_gpu::ops::formula::{PairVariables, Purpose};
use tuplewise_gpu::ops::function::OfPair;
use tuplewise_gpu::ops::real::Lanes;

use super::{Code, Input};
use crate::formula::Compiled;
use crate::runtime::frame::{Frame, Slot};
use crate::runtime::simd::{InstructionSet, Simd};

/// The largest batch of `pairs` or `distances`.
const LANES: usize = 2 * MOST_LANES;

/// Where a frame holds what a formula reads of a pair.
pub(super) struct PairInputs {
    /// The slot of each of the [`PairVariables`], and of each side of each column.
    pub variables: Vec<Input>,
    columns: Vec<usize>,
}

impl PairInputs {
    pub fn new<T: Simd>(compiled: &Compiled, frame: &mut Frame<T>) -> Self {
        let count = PairVariables::FIRST_COLUMN + 2 * compiled.columns.len();
        let variable = |_| Input {
            slot: frame.by_lane(),
            changes: true,
        };
        Self {
            variables: (0..count).map(variable).collect(),
            columns: compiled.columns.clone(),
        }
    }

    /// # Safety
    /// `memory` is that of the frame, which has at least the batch's lanes.
    #[inline(always)]
    pub unsafe fn store<V: Vector, const EXACT: bool>(
        &self,
        wanted: PairVariables,
        pair: impl Pair<Lanes<V, EXACT>>,
        memory: *mut V::Scalar,
    ) {
        let variables = &self.variables;
        // SAFETY: each variable's slot has the batch's lanes in `memory`, which the caller guarantees.
        unsafe {
            wanted.compute(
                pair,
                #[inline(always)]
                |variable, value| variables[variable].slot.store(memory, 0, value),
            );
            let sides = variables[PairVariables::FIRST_COLUMN..].chunks_exact(2);
            for (&column, sides) in self.columns.iter().zip(sides) {
                let (of_i, of_j) = PairVariables::column(pair, column);
                sides[0].slot.store(memory, 0, of_i);
                sides[1].slot.store(memory, 0, of_j);
            }
        }
    }
}

pub(crate) struct PairCode<T> {
    frame: Frame<T>,
    inputs: PairInputs,
    /// The fast value's, and then each exact value's.
    values: Vec<(PairVariables, Code, Slot)>,
}

impl<T: Simd> PairCode<T> {
    pub fn new(compiled: &Compiled) -> Self {
        let mut frame = Frame::new(LANES);
        let inputs = PairInputs::new(compiled, &mut frame);
        let purposes = [Purpose::FAST].iter().chain(compiled.exact_purposes());
        let values = Vec::from_iter(purposes.map(|&purpose| {
            let mut code = Code::default();
            let result = code.add(
                &compiled.programs[purpose],
                &compiled.parameters,
                &inputs.variables,
                &mut frame,
            );
            (compiled.pair_variables(&[purpose]), code, result)
        }));
        Self {
            frame,
            inputs,
            values,
        }
    }

    /// What each thread needs.
    pub fn bytes(&self) -> u64 {
        self.frame.bytes()
    }

    /// Gives `work` the function, for this thread alone.
    pub fn with_function<R>(
        &self,
        instruction_set: InstructionSet,
        work: impl FnOnce(Interpreted<T>) -> R,
    ) -> R {
        let mut memory = self.frame.memory();
        work(Interpreted {
            code: self,
            instruction_set,
            memory: memory.start(),
            axis: 0,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Interpreted<'a, T> {
    code: &'a PairCode<T>,
    instruction_set: InstructionSet,
    memory: *mut T,
    /// That of a histogram whose exact value it gives.
    pub axis: usize,
}

impl<T: Simd> OfPair<T, 1> for Interpreted<'_, T> {
    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        const { assert!(V::LANES <= LANES) };
        let memory = self.memory;
        let (wanted, code, result) = &self.code.values[if EXACT { 1 + self.axis } else { 0 }];
        // SAFETY: the slots are this memory's, and a schedule's batch is a whole number of the
        // interpreter's. A constant's slot may be shorter than the batch.
        unsafe {
            self.code.inputs.store(*wanted, pair, memory);
            code.each_time(self.instruction_set, memory, V::LANES);
            if V::LANES > MOST_LANES && result.is_uniform() {
                return [V::splat(result.load(memory, 0))];
            }
            [result.load(memory, 0)]
        }
    }
}
