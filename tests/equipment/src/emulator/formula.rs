//! What the host would have pasted in place of a formula's mark.

use tuplewise::internal::{Program, Splice, Step, apply};
use tuplewise_gpu::math::vector::Scalar;

/// Panics where the mark would have been left as it is, and so have given garbage.
pub fn evaluate(
    splice: &Splice,
    purpose: usize,
    lanes: usize,
    operand: &dyn Fn(usize) -> f64,
) -> f64 {
    let found = splice.programs.iter().find(|(known, _)| *known == purpose);
    let (_, program) = found.expect("the kernel has a program for this purpose");
    assert!(
        lanes <= splice.most_lanes,
        "a long formula in a large batch"
    );
    if splice.is_double {
        run::<f64>(program, operand)
    } else {
        run::<f32>(program, operand)
    }
}

fn run<T: Scalar>(program: &Program, operand: &dyn Fn(usize) -> f64) -> f64 {
    let mut values = Vec::<T>::with_capacity(program.0.len());
    for &step in &program.0 {
        values.push(match step {
            Step::Operand(number) => T::from_f64(operand(number)),
            Step::Constant(bits) => T::from_f64(f64::from_bits(bits)),
            Step::Apply(operation, arguments) => {
                apply(operation, arguments.map(|step| values[step]))
            }
        });
    }
    values[values.len() - 1].widen()
}
