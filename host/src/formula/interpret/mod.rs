//! Interprets formulas. Each instruction is a vector loop over many lanes in the L1 cache, which repays
//! choosing it. A JIT would spare the loads and stores, but Cranelift's vectors have only 128 bits.

mod gradient;
mod pair;

use tuplewise_gpu::math::vector::{Four, Scalar, Vector};
use tuplewise_gpu::ops::formula::{Apply, Operation, VARIABLES, Visitor};

use crate::runtime::frame::{Frame, Slot};
use crate::runtime::program::{Program, Step};
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};
pub(crate) use gradient::GradientCode;
pub(crate) use pair::{Interpreted, PairCode};

/// An operation this long is compiled for one register and not four, as it overlaps well enough.
const INSTRUCTIONS_OF_A_LONG_OPERATION: u32 = 30;

struct Instruction {
    operation: Operation,
    arguments: [Slot; 3],
    result: Slot,
}

/// A value in a frame, and whether it can change between two runs of [`Code::each_time`].
#[derive(Clone, Copy)]
pub(crate) struct Input {
    pub slot: Slot,
    pub changes: bool,
}

/// Some programs' instructions, over one frame.
#[derive(Default)]
pub(crate) struct Code {
    /// What depends only on inputs that stay as they are.
    once: Vec<Instruction>,
    each_time: Vec<Instruction>,
}

impl Code {
    /// Adds a program, and gives the slot of its value.
    pub fn add<T: Scalar>(
        &mut self,
        program: &Program,
        parameters: &[f64],
        variables: &[Input],
        frame: &mut Frame<T>,
    ) -> Slot {
        let last = program.0.len() - 1;
        self.add_with_results(program, &[last], parameters, variables, frame)[last]
    }

    /// Adds a program, and gives the slot of each step. Only those of the `results` keep their values.
    fn add_with_results<T: Scalar>(
        &mut self,
        program: &Program,
        results: &[usize],
        parameters: &[f64],
        variables: &[Input],
        frame: &mut Frame<T>,
    ) -> Vec<Slot> {
        let mut last_uses = vec![0; program.0.len()];
        for (number, step) in program.0.iter().enumerate() {
            if let Step::Apply(_, arguments) = step {
                arguments
                    .iter()
                    .for_each(|&argument| last_uses[argument] = number);
            }
        }
        results
            .iter()
            .for_each(|&result| last_uses[result] = usize::MAX);
        let constant = |frame: &mut Frame<T>, value| Input {
            slot: frame.uniform(T::from_f64(value)),
            changes: false,
        };
        // Taking slots again keeps a long formula in the cache.
        let (mut values, mut free) = (Vec::<Input>::new(), Vec::new());
        for (number, &step) in program.0.iter().enumerate() {
            let value = match step {
                Step::Operand(operand) if operand < VARIABLES => variables[operand],
                Step::Operand(operand) => constant(frame, parameters[operand - VARIABLES]),
                Step::Constant(bits) => constant(frame, f64::from_bits(bits)),
                Step::Apply(operation, arguments) => {
                    for argument in arguments {
                        let Input { slot, changes } = values[argument];
                        let is_spent = last_uses[argument] == number
                            && matches!(program.0[argument], Step::Apply(..));
                        if is_spent && changes && !slot.is_uniform() && !free.contains(&slot) {
                            free.push(slot);
                        }
                    }
                    let inputs = arguments.map(|argument| values[argument]);
                    let changes = inputs.iter().any(|input| input.changes);
                    let slot = if inputs.iter().all(|input| input.slot.is_uniform()) {
                        frame.uniform(T::zeroed())
                    } else {
                        free.pop_if(|_| changes).unwrap_or_else(|| frame.by_lane())
                    };
                    let list = if changes {
                        &mut self.each_time
                    } else {
                        &mut self.once
                    };
                    list.push(Instruction {
                        operation,
                        arguments: inputs.map(|input| input.slot),
                        result: slot,
                    });
                    Input { slot, changes }
                }
            };
            values.push(value);
        }
        values.iter().map(|value| value.slot).collect()
    }

    /// Runs what must follow a change in the other inputs.
    ///
    /// # Safety
    /// `memory` is that of the frame, and `lanes` is a whole number of batches, and at most the frame's.
    pub unsafe fn once<T: Simd>(
        &self,
        instruction_set: InstructionSet,
        memory: *mut T,
        lanes: usize,
    ) {
        // SAFETY: `memory` is that of the frame, and has these lanes, which the caller guarantees.
        unsafe { run(&self.once, instruction_set, memory, lanes) };
    }

    /// # Safety
    /// As for [`Code::once`].
    #[inline(always)]
    pub unsafe fn each_time<T: Simd>(
        &self,
        instruction_set: InstructionSet,
        memory: *mut T,
        lanes: usize,
    ) {
        if !self.each_time.is_empty() {
            // SAFETY: `memory` is that of the frame, and has these lanes, which the caller guarantees.
            unsafe { run(&self.each_time, instruction_set, memory, lanes) };
        }
    }
}

/// # Safety
/// As for [`Code::once`], for the frame of these instructions.
#[inline(never)]
unsafe fn run<T: Simd>(
    instructions: &[Instruction],
    instruction_set: InstructionSet,
    memory: *mut T,
    lanes: usize,
) {
    let work = Work {
        instructions,
        memory,
        lanes,
    };
    T::dispatch(instruction_set, work);
}

struct Work<'a, T> {
    instructions: &'a [Instruction],
    memory: *mut T,
    lanes: usize,
}

impl<T: Scalar> Vectorised<T> for Work<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        for instruction in self.instructions {
            let is_uniform = instruction.result.is_uniform();
            instruction.operation.accept(Loop::<R> {
                instruction,
                memory: self.memory,
                lanes: if is_uniform {
                    Four::<R>::LANES
                } else {
                    self.lanes
                },
            });
        }
    }
}

struct Loop<'a, R: Vector> {
    instruction: &'a Instruction,
    memory: *mut R::Scalar,
    lanes: usize,
}

impl<R: Vector> Loop<'_, R> {
    #[inline(always)]
    fn in_steps_of<V: Vector<Scalar = R::Scalar>, A: Apply>(self) {
        let Instruction {
            arguments: [a, b, c],
            result,
            ..
        } = *self.instruction;
        let (memory, mut lane) = (self.memory, 0);
        loop {
            // SAFETY: every slot has these lanes in `memory`, which the caller of `run` guarantees.
            unsafe {
                let value = A::apply::<V>(
                    a.load(memory, lane),
                    b.load(memory, lane),
                    c.load(memory, lane),
                );
                // A uniform result is a whole batch too, so it has a place for each of these lanes.
                result
                    .address(memory, 0)
                    .add(lane)
                    .cast::<V>()
                    .write_unaligned(value);
            }
            lane += V::LANES;
            if lane >= self.lanes {
                break;
            }
        }
    }
}

impl<R: Vector> Visitor for Loop<'_, R> {
    type Output = ();

    #[inline(always)]
    fn visit<A: Apply>(self) {
        if const { A::OPERATION.instructions() >= INSTRUCTIONS_OF_A_LONG_OPERATION } {
            self.in_steps_of::<R, A>();
        } else {
            self.in_steps_of::<Four<R>, A>();
        }
    }
}
