//! Evaluates a function of rows whose cells lie in a [`Frame`], and leaves its values there.

use tuplewise_gpu::jobs::product::Goal;
use tuplewise_gpu::math::vector::{Four, Scalar, Vector};
use tuplewise_gpu::ops::formula::Purpose;
use tuplewise_gpu::ops::function::{OfRow, row};

use crate::formula::interpret::{self, Input};
use crate::jobs::product::mapped::problem::{Code, Problem};
use crate::runtime::frame::{Frame, Slot};
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};

/// A function, as one goal needs it.
pub(super) struct Evaluator {
    pub goal: Goal,
    /// By [`Purpose`]. One that the goal does not need holds nothing in particular.
    pub results: [Slot; Purpose::COUNT],
    formulas: interpret::Code,
}

impl Evaluator {
    pub fn new<T: Scalar>(
        problem: &Problem<T>,
        goal: Goal,
        cells: &[Input],
        frame: &mut Frame<T>,
    ) -> Self {
        let mut results = [frame.uniform(T::zeroed()); Purpose::COUNT];
        let mut formulas = interpret::Code::default();
        for purpose in Problem::<T>::purposes(goal) {
            results[purpose] = match &problem.code {
                Code::Formulas(compiled) => formulas.add(
                    &compiled.programs[purpose],
                    &compiled.parameters,
                    cells,
                    frame,
                ),
                Code::InRust(_) => frame.by_lane(),
            };
        }
        Self {
            goal,
            results,
            formulas,
        }
    }

    /// Follows a change in the fast cells.
    ///
    /// # Safety
    /// As for [`interpret::Code::once`].
    pub unsafe fn start_chunk<T: Simd>(
        &self,
        instruction_set: InstructionSet,
        memory: *mut T,
        lanes: usize,
    ) {
        // SAFETY: `memory` is that of the formulas' frame, and has these lanes, which the caller guarantees.
        unsafe { self.formulas.once(instruction_set, memory, lanes) }
    }

    /// # Safety
    /// As for [`Evaluator::start_chunk`], and the problem and the cells are those that it was made for.
    #[inline(always)]
    pub unsafe fn evaluate<T: Simd>(
        &self,
        (problem, cells): (&Problem<T>, &[Input]),
        instruction_set: InstructionSet,
        memory: *mut T,
        lanes: usize,
    ) {
        match &problem.code {
            // SAFETY: `memory` is that of the formulas' frame, and has these lanes, which the caller guarantees.
            Code::Formulas(_) => unsafe { self.formulas.each_time(instruction_set, memory, lanes) },
            Code::InRust(function) => function.evaluate(Batches {
                evaluator: self,
                cells,
                instruction_set,
                memory,
                lanes,
            }),
        }
    }
}

/// Rows for a function in Rust.
pub(crate) struct Batches<'a, T> {
    evaluator: &'a Evaluator,
    cells: &'a [Input],
    instruction_set: InstructionSet,
    memory: *mut T,
    lanes: usize,
}

impl<T: Simd> Batches<'_, T> {
    pub fn evaluate<F: OfRow<T, WIDTH>, const WIDTH: usize>(self, function: F) {
        let cells: [Slot; WIDTH] = std::array::from_fn(|cell| self.cells[cell].slot);
        T::dispatch(self.instruction_set, (self, cells, function));
    }
}

impl<T: Scalar, F: OfRow<T, WIDTH>, const WIDTH: usize> Vectorised<T>
    for (Batches<'_, T>, [Slot; WIDTH], F)
{
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let (batches, cells, function) = self;
        let (Evaluator { goal, results, .. }, memory) = (batches.evaluator, batches.memory);
        let (goal, results) = (*goal, *results);
        for lane in (0..batches.lanes).step_by(Four::<R>::LANES) {
            // SAFETY: the slots have these lanes in `memory`, which the caller of `Evaluator::evaluate` guarantees.
            unsafe {
                let row = row::<Four<R>, WIDTH>(
                    #[inline(always)]
                    |cell| cells[cell].load(memory, lane),
                );
                if goal.needs_fast_values() {
                    results[Purpose::FAST].store(memory, lane, function.value::<_, false>(&row));
                }
                if goal.needs_exact_values() {
                    results[Purpose::EXACT].store(memory, lane, function.value::<_, true>(&row));
                }
                let passed = Four::<R>::select(
                    function.keeps(&row),
                    Vector::constant(1.0),
                    Vector::constant(0.0),
                );
                results[Purpose::TEST].store(memory, lane, passed);
            }
        }
    }
}
