//! A formula as the function of a batch of pairs, in the same schedules as a term in Rust.

use tuplewise_gpu::Pair;
use tuplewise_gpu::formula::{PairVariables, Purpose};
use tuplewise_gpu::function::{Lanes, OfPair};
use tuplewise_gpu::vector::{MOST_LANES, Vector};

use super::{Code, Input};
use crate::cpu::frame::{Frame, Slot};
use crate::cpu::simd::{InstructionSet, Simd};
use crate::formula::Compiled;

/// The largest batch of `pairs` or `distances`.
const LANES: usize = 2 * MOST_LANES;

pub(crate) struct PairCode<T> {
    frame: Frame<T>,
    /// The slot of each of the [`PairVariables`], and of each side of each column.
    variables: Vec<Input>,
    columns: Vec<usize>,
    /// The fast value's, and the exact value's.
    values: [(PairVariables, Code, Slot); 2],
}

impl<T: Simd> PairCode<T> {
    pub fn new(compiled: &Compiled) -> Self {
        let mut frame = Frame::new(LANES);
        let count = PairVariables::FIRST_COLUMN + 2 * compiled.columns.len();
        let variable = |_| Input {
            slot: frame.by_lane(),
            changes: true,
        };
        let variables: Vec<_> = (0..count).map(variable).collect();
        let values = [Purpose::FAST, Purpose::EXACT].map(|purpose| {
            let mut code = Code::default();
            let result = code.add(
                &compiled.programs[purpose],
                &compiled.parameters,
                &variables,
                &mut frame,
            );
            (compiled.pair_variables(&[purpose]), code, result)
        });
        Self {
            frame,
            variables,
            columns: compiled.columns.clone(),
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
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Interpreted<'a, T> {
    code: &'a PairCode<T>,
    instruction_set: InstructionSet,
    memory: *mut T,
}

impl<T: Simd> OfPair<T, 1> for Interpreted<'_, T> {
    #[inline(always)]
    fn values<V: Vector<Scalar = T>, const EXACT: bool>(
        &self,
        pair: impl Pair<Lanes<V, EXACT>>,
    ) -> [V; 1] {
        const { assert!(V::LANES <= LANES) };
        let (variables, memory) = (&self.code.variables, self.memory);
        let (wanted, code, result) = &self.code.values[usize::from(EXACT)];
        // SAFETY: the slots are this memory's, and a schedule's batch is a whole number of the
        // interpreter's. A constant's slot may be shorter than the batch.
        unsafe {
            wanted.compute(
                pair,
                #[inline(always)]
                |variable, value| variables[variable].slot.store(memory, 0, value),
            );
            let sides = variables[PairVariables::FIRST_COLUMN..].chunks_exact(2);
            for (&column, sides) in self.code.columns.iter().zip(sides) {
                let (of_i, of_j) = pair.column(column);
                sides[0].slot.store(memory, 0, of_i.0);
                sides[1].slot.store(memory, 0, of_j.0);
            }
            code.each_time(self.instruction_set, memory, V::LANES);
            if V::LANES > MOST_LANES && result.is_uniform() {
                return [V::splat(result.load(memory, 0))];
            }
            [result.load(memory, 0)]
        }
    }
}
