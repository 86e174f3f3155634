//! Whether `f32` has the range that a formula needs.

use tuplewise_gpu::ops::formula::{Operation, PairVariables, Purpose, VARIABLES};

use super::parse::Node;
use super::{Compiled, Formula, Scope};
use crate::runtime::program::{Program, Step, apply};
use crate::{Error, Result};

/// A loss below this share of the largest value is like a rounding error.
const NEGLIGIBLE_SHARE: f64 = 1e-6;

/// The value with `f32`'s range but not its rounding, and without its subnormal numbers, which have few digits.
fn narrowed(value: f64) -> f64 {
    match value.abs() {
        magnitude if magnitude < f32::MIN_POSITIVE.into() => 0.0 * value,
        magnitude if magnitude > f32::MAX.into() => value * f64::INFINITY,
        _ => value,
    }
}

fn is_out_of_range(value: f64) -> bool {
    value.is_finite() && narrowed(value) != value
}

fn out_of_range(reason: String) -> Error {
    Error::OutOfRange { reason }
}

impl Formula {
    /// Whether it has no function, and no literal power, that takes a fraction to an irrational number.
    fn is_rational(&self) -> bool {
        use tuplewise_gpu::ops::formula::Operation::*;
        self.tree.nodes.iter().all(|(node, _)| match node {
            Node::Apply(Power, arguments) => {
                !matches!(self.tree.nodes[arguments[1]].0, Node::Number(power) if power.fract() != 0.0)
            }
            Node::Apply(operation, _) => {
                !matches!(operation, Sqrt | Exp | Log | Log2 | Log10 | Sin | Cos | Asin | Acos | Atan2 | Tanh | Erf | Erfc)
            }
            _ => true,
        })
    }
}

impl Compiled {
    /// Refuses a number, a parameter or a part made of them that `T` would turn into zero or infinity.
    pub(crate) fn check_constants<T>(&self) -> Result<()> {
        (self.exact_purposes().iter())
            .try_for_each(|&purpose| self.check_constants_of::<T>(purpose))
    }

    fn check_constants_of<T>(&self, purpose: usize) -> Result<()> {
        let steps = self.programs[purpose].0.iter();
        let mut constants = steps.filter_map(|&step| match step {
            Step::Constant(bits) => Some(f64::from_bits(bits)),
            Step::Operand(operand @ VARIABLES..) => Some(self.parameters[operand - VARIABLES]),
            _ => None,
        });
        match constants.find(|&constant| size_of::<T>() == 4 && is_out_of_range(constant)) {
            Some(constant) => Err(out_of_range(format!(
                "the formula's constant {constant:.4e}"
            ))),
            None => Ok(()),
        }
    }
}

/// Evaluates a formula in `f64` for some pairs or rows, with and without the range of `f32`. As nothing else
/// differs, rounding cannot pass for an overflow or an underflow.
pub struct RangeTrial {
    compiled: Compiled,
    /// A pair's formula, in its box.
    formula: Option<Formula>,
    /// Of the values; and of the derivatives or the test, if the job has them.
    outcomes: Vec<Outcomes>,
    underflows: bool,
}

#[derive(Clone, Copy, Default)]
struct Outcomes {
    largest: f64,
    /// The true value of the first that became infinite or NaN.
    overflowed: Option<f64>,
    /// The greatest error of a value that `f32` could hold, and that value.
    spoiled: (f64, f64),
}

impl RangeTrial {
    /// For points with so many coordinates and attributes, in the box of these `sides` if there are any.
    pub fn of_pairs(
        formula: &Formula,
        (width, attributes): (usize, usize),
        sides: Option<&[f64]>,
        is_gradient: bool,
    ) -> Result<Self> {
        let formula = formula.in_box(sides, width);
        let compiled = if is_gradient {
            Compiled::for_gradient(&formula, width, attributes)?
        } else {
            Compiled::new(Scope::Pair(width + attributes), Some(&formula), None)?
        };
        Self::new(compiled, Some(formula), 1 + usize::from(is_gradient))
    }

    /// For the rows of a product of so many lists. Exact arithmetic decides a test of `exact_lists` unless it
    /// has other functions, and then needs no range.
    pub fn of_rows(
        value: Option<&Formula>,
        test: Option<&Formula>,
        width: usize,
        exact_lists: bool,
    ) -> Result<Self> {
        let compiled = Compiled::new(Scope::Row(width), value, test)?;
        let is_rounded = test.is_some_and(|test| !exact_lists || !test.is_rational());
        if is_rounded {
            compiled.check_constants_of::<f32>(Purpose::TEST)?;
        }
        Self::new(compiled, None, 1 + usize::from(is_rounded))
    }

    fn new(compiled: Compiled, formula: Option<Formula>, kinds: usize) -> Result<Self> {
        compiled.check_constants::<f32>()?;
        Ok(Self {
            compiled,
            formula,
            outcomes: vec![Outcomes::default(); kinds],
            underflows: false,
        })
    }

    /// Each point has its coordinates and then its attributes. A pair past the `cutoff` only shows whether
    /// anything [underflows](RangeTrial::underflows).
    pub fn add_pair(
        &mut self,
        indices: [usize; 2],
        points: [&[f64]; 2],
        weights: [f64; 2],
        cutoff: f64,
    ) {
        let Some(formula) = &self.formula else {
            return;
        };
        let cell = |side: usize, column: usize| {
            let value = points[side][column];
            formula
                .side(column)
                .map_or(value, |length| value.rem_euclid(length))
        };
        let mut variables = [0.0; VARIABLES];
        for axis in 0..formula.sides.1 {
            let side = formula.side(axis).unwrap_or(f64::INFINITY);
            let (u, v) = (cell(0, axis), cell(1, axis));
            let difference = apply(Operation::NearestImage, [u - v, side, side]);
            variables[PairVariables::SQUARED_DISTANCE] += difference * difference;
            variables[PairVariables::DOT] += u * v;
        }
        let r = variables[PairVariables::SQUARED_DISTANCE].sqrt();
        variables[PairVariables::DISTANCE] = r;
        variables[PairVariables::INVERSE_DISTANCE] = 1.0 / r;
        [variables[PairVariables::I], variables[PairVariables::J]] =
            indices.map(|index| index as f64);
        for (slot, &column) in self.compiled.columns.iter().enumerate() {
            for side in 0..2 {
                variables[PairVariables::FIRST_COLUMN + 2 * slot + side] = cell(side, column);
            }
        }
        let kinds = [(Purpose::EXACT, 1.0), (Purpose::SLOPE, r)];
        for (kind, (purpose, length)) in kinds.into_iter().enumerate().take(self.outcomes.len()) {
            let both = self.evaluate(purpose, &variables, &[weights[1], length, weights[0]]);
            if r < cutoff {
                self.outcomes[kind].add(both);
            }
        }
    }

    /// `cell` gives the row's value from each list.
    pub fn add_row(&mut self, cell: impl Fn(usize) -> f64) {
        let variables = Vec::from_iter(self.compiled.columns.iter().map(|&column| cell(column)));
        let both = self.evaluate(Purpose::EXACT, &variables, &[]);
        let test = self.evaluate(Purpose::TEST, &variables, &[]);
        if test.0 != 0.0 {
            self.outcomes[0].add(both);
        }
        if let Some(outcomes) = self.outcomes.get_mut(1) {
            outcomes.add(test);
        }
    }

    /// The value times the `factors`: the true one, and that within the range of `f32`.
    fn evaluate(&mut self, purpose: usize, variables: &[f64], factors: &[f64]) -> (f64, f64) {
        let (program, parameters) = (&self.compiled.programs[purpose], &self.compiled.parameters);
        let operand = |number: usize| match number.checked_sub(VARIABLES) {
            Some(slot) => parameters[slot],
            None => variables[number],
        };
        let with = |limit: &mut dyn FnMut(f64) -> f64| {
            let value = program.evaluate(operand, limit);
            factors
                .iter()
                .fold(value, |value, factor| limit(value * factor))
        };
        let limited = with(&mut |value| {
            // The inverse of an overflow is lost in the same way.
            self.underflows |= is_out_of_range(value);
            narrowed(value)
        });
        (with(&mut |value| value), limited)
    }

    /// Whether any value on the way was out of range, so that a result of zero may be false.
    pub fn underflows(&self) -> bool {
        self.underflows
    }

    /// Fails if a value overflowed, or lost more than is negligible. Values that are themselves too small
    /// count only if all are, and they `are_stored`: in a reduction, others may yet outweigh them.
    pub fn check(&self, are_stored: bool) -> Result<()> {
        for outcomes in &self.outcomes {
            let Outcomes {
                largest,
                overflowed,
                spoiled: (error, spoiled),
            } = *outcomes;
            let is_spoiled = error > NEGLIGIBLE_SHARE * largest;
            let vanishes = are_stored && is_out_of_range(largest);
            if let Some(value) =
                (overflowed.or(is_spoiled.then_some(spoiled))).or(vanishes.then_some(largest))
            {
                let on_the_way = if is_out_of_range(value) {
                    ""
                } else {
                    "a step towards "
                };
                return Err(out_of_range(format!(
                    "{on_the_way}the formula's result {value:.4e}"
                )));
            }
        }
        Ok(())
    }
}

impl Outcomes {
    fn add(&mut self, (value, limited): (f64, f64)) {
        if !value.is_finite() {
            return;
        }
        self.largest = self.largest.max(value.abs());
        let error = (value - limited).abs();
        if !limited.is_finite() {
            self.overflowed.get_or_insert(value);
        } else if !is_out_of_range(value) && error > self.spoiled.0 {
            self.spoiled = (error, value);
        }
    }
}

impl Program {
    /// Each step's value goes through `limit`.
    fn evaluate(&self, operand: impl Fn(usize) -> f64, limit: &mut dyn FnMut(f64) -> f64) -> f64 {
        let mut values = Vec::<f64>::with_capacity(self.0.len());
        for &step in &self.0 {
            values.push(limit(match step {
                Step::Operand(number) => operand(number),
                Step::Constant(bits) => f64::from_bits(bits),
                Step::Apply(operation, arguments) => {
                    apply(operation, arguments.map(|step| values[step]))
                }
            }));
        }
        *values.last().expect("a program has a step")
    }
}
