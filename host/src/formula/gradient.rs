//! A formula's value and derivatives, in the forms that the back ends take.

use tuplewise_gpu::ops::formula::Operation::*;
use tuplewise_gpu::ops::formula::PairVariables;

use super::derivative::{Definition, Derivatives};
use super::steps::Steps;
use crate::runtime::program::{Program, Step};

/// The steps of one program that give a value and all its derivatives.
#[derive(Default)]
pub(crate) struct Gradient {
    pub program: Program,
    pub value: usize,
    pub slope: usize,
    pub by_dot: Option<usize>,
    pub by_coordinates: Vec<ByCoordinate>,
    /// Those of a backward pass: for a row that is `i`, and for one that is `j`.
    pub extras: Vec<[usize; 2]>,
}

/// The direct derivatives by a coordinate that the formula names.
#[derive(Clone, Copy)]
pub(crate) struct ByCoordinate {
    pub axis: usize,
    /// Among the formula's columns.
    place: usize,
    /// By `i`'s, and by `j`'s.
    pub sides: [usize; 2],
}

impl Gradient {
    /// Its results are among `steps`, and it has no program until it is [pruned](Gradient::pruned).
    pub(super) fn new(
        steps: &mut Steps,
        definitions: &[Definition],
        value: usize,
        columns: &[usize],
        width: usize,
    ) -> Self {
        let zero = steps.constant(0.0);
        let mut derivatives = Derivatives::new(steps, definitions, value);
        let (slope, by_dot) = (derivatives.slope(), derivatives.by(PairVariables::DOT));
        let coordinates = columns
            .iter()
            .enumerate()
            .filter(|&(_, &column)| column < width);
        let by_coordinates = coordinates.filter_map(|(place, &axis)| {
            let first = PairVariables::FIRST_COLUMN + 2 * place;
            let sides = [first, first + 1].map(|side| derivatives.by(side).unwrap_or(zero));
            (sides != [zero; 2]).then_some(ByCoordinate { axis, place, sides })
        });
        Self {
            by_coordinates: by_coordinates.collect(),
            program: Program::default(),
            value,
            slope: slope.map_or(zero, |slope| finite_with_value(steps, slope, value)),
            by_dot,
            extras: Vec::new(),
        }
    }

    /// A GPU's programs: for the slope, for the direct derivatives by `i` and by `j` on any axis, and for each extra.
    pub(super) fn programs(&self, steps: &mut Steps) -> Vec<Program> {
        let zero = steps.constant(0.0);
        let place_of_axis = steps.push(Step::Operand(PairVariables::PLACE_OF_AXIS));
        let [by_i, by_j] = [0, 1].map(|side| {
            let mut named = zero;
            for coordinate in self
                .by_coordinates
                .iter()
                .filter(|by| by.sides[side] != zero)
            {
                let place = steps.constant(coordinate.place as f64);
                let is_axis = steps.apply(Equal, [place_of_axis, place]);
                named = steps.apply(If, [is_axis, coordinate.sides[side], named]);
            }
            let Some(by_dot) = self.by_dot else {
                return named;
            };
            let of_other = steps.push(Step::Operand(PairVariables::ON_AXIS + 1 - side));
            let through_dot = steps.multiply(by_dot, of_other);
            if named == zero {
                return through_dot;
            }
            steps.apply(Add, [through_dot, named])
        });
        let mut results = vec![self.slope, by_i, by_j];
        for &[as_i, as_j] in &self.extras {
            let is_second = steps.push(Step::Operand(PairVariables::IS_SECOND));
            results.push(if as_i == as_j {
                as_i
            } else {
                steps.apply(If, [is_second, as_j, as_i])
            });
        }
        results
            .into_iter()
            .map(|result| Program::pruned(&steps.list, result))
            .collect()
    }

    pub(super) fn pruned(mut self, steps: &Steps) -> Self {
        let (program, numbers) = Program::pruned_for_all(&steps.list, &self.results());
        for coordinate in &mut self.by_coordinates {
            coordinate.sides = coordinate.sides.map(|step| numbers[step]);
        }
        Self {
            program,
            value: numbers[self.value],
            slope: numbers[self.slope],
            by_dot: self.by_dot.map(|step| numbers[step]),
            by_coordinates: self.by_coordinates,
            extras: (self
                .extras
                .iter()
                .map(|sides| sides.map(|step| numbers[step])))
            .collect(),
        }
    }

    pub fn results(&self) -> Vec<usize> {
        let named = self.by_coordinates.iter().flat_map(|by| by.sides);
        let radial = [self.value, self.slope].into_iter();
        radial
            .chain(self.by_dot)
            .chain(named)
            .chain(self.extras.iter().flatten().copied())
            .collect()
    }

    /// Roughly, for each pair.
    pub fn instructions(&self) -> u32 {
        self.program.instructions()
    }

    pub fn has_direct_derivatives(&self) -> bool {
        self.by_dot.is_some() || !self.by_coordinates.is_empty()
    }

    pub fn is_symmetric(&self) -> bool {
        self.program.is_symmetric()
    }
}

/// The slope of coincident points is multiplied by zeros, so all that matters is whether it is finite. This
/// gives it the value there, unless it is already finite just when the value is.
pub(super) fn finite_with_value(steps: &mut Steps, slope: usize, value: usize) -> usize {
    let [square, distance, inverse] = [
        PairVariables::SQUARED_DISTANCE,
        PairVariables::DISTANCE,
        PairVariables::INVERSE_DISTANCE,
    ]
    .map(Step::Operand);
    let is_singular = |step| match step {
        Step::Apply(Divide | FastDivide, [_, bottom, _]) => steps.varies(bottom),
        Step::Apply(Power | Log | Log2 | Log10 | FastInverseSqrt, _) => true,
        _ => step == inverse,
    };
    if !steps.depends_on(slope, is_singular) || has_pole(steps, value) {
        return slope;
    }
    // `r2` is the cheapest test, but it can underflow where `r` does not.
    let reads = |variable| steps.depends_on(value, |step| step == variable);
    if reads(inverse) && !reads(distance) {
        let arguments = [steps.push(inverse), steps.constant(f64::INFINITY)];
        let is_coincident = steps.apply(Equal, arguments);
        return steps.apply(If, [is_coincident, value, slope]);
    }
    let is_apart = steps.push(if reads(distance) { distance } else { square });
    steps.apply(If, [is_apart, slope, value])
}

/// Whether a step is sure to be infinite or NaN for coincident points.
fn has_pole(steps: &Steps, value: usize) -> bool {
    // Either may also be NaN.
    let (mut is_zero, mut is_infinite) = (Vec::<bool>::new(), Vec::<bool>::new());
    for &step in &steps.list[..=value] {
        let (zero, infinite) = match step {
            Step::Operand(PairVariables::SQUARED_DISTANCE | PairVariables::DISTANCE) => {
                (true, false)
            }
            Step::Operand(PairVariables::INVERSE_DISTANCE) => (false, true),
            Step::Apply(Add | Subtract | Negate | Abs | Sqrt, [a, b, _]) => {
                (is_zero[a] && is_zero[b], is_infinite[a] || is_infinite[b])
            }
            Step::Apply(Multiply, [a, b, _]) => {
                (is_zero[a] || is_zero[b], is_infinite[a] || is_infinite[b])
            }
            Step::Apply(Divide | FastDivide, [a, b, _]) => {
                (is_zero[a], is_infinite[a] || is_zero[b])
            }
            Step::Apply(FastInverseSqrt, [a, ..]) => (false, is_zero[a]),
            _ => (false, false),
        };
        is_zero.push(zero);
        is_infinite.push(infinite);
    }
    is_infinite[value]
}
