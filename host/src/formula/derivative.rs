//! Differentiates a formula from its value back to its variables, which gives all the derivatives in a few
//! times the value's steps.

use std::collections::{HashMap, HashSet};
use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E};

use tuplewise_gpu::ops::formula::Operation::*;
use tuplewise_gpu::ops::formula::{Operation, PairVariables};

use super::share::Share;
use super::steps::Steps;
use crate::runtime::program::Step;

/// An operation as it was written, of steps. Its own derivative is cheaper than that of the steps that it
/// became, and stays in range: `a^1.5` has one at 0, and `a * sqrt(a)` has none.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub result: usize,
    pub operation: Operation,
    pub arguments: [usize; 3],
}

/// The derivatives of one value.
pub(super) struct Derivatives<'a> {
    steps: &'a mut Steps,
    /// By each step, where it is not zero.
    by_step: HashMap<usize, Share>,
}

impl<'a> Derivatives<'a> {
    /// Each definition comes after those of its arguments.
    pub fn new(steps: &'a mut Steps, definitions: &[Definition], value: usize) -> Self {
        // A step can be written twice, and `r^2` and `1/r` are variables.
        let mut seen = HashSet::new();
        let is_first = |&&Definition {
                            result, operation, ..
                        }: &&Definition| {
            (matches!(steps.list[result], Step::Apply(..)) || operation == NearestImage)
                && seen.insert(result)
        };
        let definitions: Vec<_> = definitions.iter().filter(is_first).collect();
        let mut derivatives = Self {
            steps,
            by_step: HashMap::from([(value, Share::ONE)]),
        };
        for &definition in definitions.into_iter().rev() {
            if let Some(&share) = derivatives.by_step.get(&definition.result) {
                derivatives.pass_on(definition, share);
            }
        }
        derivatives
    }

    /// The step with the derivative by a variable or a parameter, unless that is zero.
    pub fn by(&mut self, variable: usize) -> Option<usize> {
        Some(self.of_variable(variable)?.step(self.steps))
    }

    /// The step with the derivative by `r`, divided by `r`, unless that is zero.
    pub fn slope(&mut self) -> Option<usize> {
        let inverse = self.variable(PairVariables::INVERSE_DISTANCE);
        let by_square = self.of_variable(PairVariables::SQUARED_DISTANCE);
        let by_distance = self.of_variable(PairVariables::DISTANCE);
        let by_inverse = self.of_variable(PairVariables::INVERSE_DISTANCE);
        let steps = &mut *self.steps;
        // The caller sees to coincident points, where alone the inverse is infinite.
        let mut over_r = |share: Share| share.saturating(false).times(steps, inverse);
        let through_inverse = by_inverse.map(|share| {
            let once = over_r(share.negated());
            over_r(once)
        });
        let through_r = [by_distance, through_inverse].into_iter().flatten();
        let through_r = through_r.reduce(|a, b| a.plus(steps, b));
        let parts = [
            by_square.map(|share| share.scaled(steps, 2.0)),
            through_r.map(|share| share.saturating(false).times(steps, inverse)),
        ];
        let sum = parts.into_iter().flatten().reduce(|a, b| a.plus(steps, b));
        Some(sum?.step(steps))
    }

    /// Gives an operation's arguments their shares, from the derivative by its result.
    fn pass_on(&mut self, definition: Definition, share: Share) {
        let Definition {
            result,
            operation,
            arguments: [a, b, c],
        } = definition;
        let steps = &mut *self.steps;
        match operation {
            Add | Subtract => {
                self.add(a, share);
                self.add(
                    b,
                    if operation == Add {
                        share
                    } else {
                        share.negated()
                    },
                );
            }
            Negate => self.add(a, share.negated()),
            NearestImage => self.add(a, share),
            Multiply => {
                self.chain(a, share, &[b]);
                self.chain(b, share, &[a]);
            }
            Divide | FastDivide => self.quotient(result, [a, b], share),
            Modulo => {
                // `floor(a / b)` is one too many where the quotient rounds up to a whole number.
                let multiple = steps.apply(Subtract, [a, result]);
                let (quotient, half) = (steps.apply(Divide, [multiple, b]), steps.constant(0.5));
                let raised = steps.apply(Add, [quotient, half]);
                let whole = steps.apply(Floor, [raised]);
                self.add(a, share);
                self.chain(b, share.negated(), &[whole]);
            }
            Power => match steps.multiplied_power(b) {
                Some(power) => self.multiplied_power(result, a, power, share),
                None => self.power(result, [a, b], share),
            },
            Sqrt => self.multiplied_power(result, a, 0.5, share),
            FastInverseSqrt => self.multiplied_power(result, a, -0.5, share),
            Exp | FastExp => self.saturating_chain(a, share, &[result]),
            FastExpOfProduct => unreachable!("it is defined as an exponential"),
            MultiplyAdd => unreachable!("only a finished program is fused"),
            Log => {
                let inverse = self.inverse(a);
                self.chain(a, share, &[inverse]);
            }
            Log2 | Log10 => {
                let share = share.scaled(steps, if operation == Log2 { LOG2_E } else { LOG10_E });
                let inverse = self.inverse(a);
                self.chain(a, share, &[inverse]);
            }
            Sin => {
                let cosine = steps.apply(Cos, [a]);
                self.chain(a, share, &[cosine]);
            }
            Cos => {
                let sine = steps.apply(Sin, [a]);
                self.chain(a, share.negated(), &[sine]);
            }
            Asin => self.inverse_sine(a, share),
            Acos => self.inverse_sine(a, share.negated()),
            Atan2 => self.angle([a, b], share),
            Tanh => {
                // `1 - tanh^2` would lose the tails.
                let [one, minus_two, four] = [1.0, -2.0, 4.0].map(|value| steps.constant(value));
                let magnitude = steps.apply(Abs, [a]);
                let exponent = steps.multiply(minus_two, magnitude);
                let tail = steps.apply(FastExp, [exponent]);
                let sum = steps.apply(Add, [one, tail]);
                let square = steps.multiply(sum, sum);
                let factor = steps.divide(tail, square, false);
                self.saturating_chain(a, share, &[four, factor]);
            }
            Erf | Erfc => {
                let square = steps.power(a, 2.0, false);
                let exponent = steps.apply(Negate, [square]);
                let factors = [
                    steps.constant(FRAC_2_SQRT_PI),
                    steps.apply(FastExp, [exponent]),
                ];
                let share = if operation == Erf {
                    share
                } else {
                    share.negated()
                };
                self.saturating_chain(a, share, &factors);
            }
            Abs => {
                let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|value| steps.constant(value));
                let is_negative = steps.apply(Less, [a, zero]);
                let sign = steps.apply(If, [is_negative, minus_one, one]);
                let share = share.only_where(steps, a);
                self.chain(a, share, &[sign]);
            }
            Min | Max => {
                let is_first = steps.apply(AtMost, if operation == Min { [a, b] } else { [b, a] });
                self.choice(is_first, [a, b], share);
            }
            If => self.choice(a, [b, c], share),
            Floor | Ceil | Round => {}
            Less | AtMost | Equal | Unequal | Near | Within | And | Or | Not => {}
        }
    }

    fn quotient(&mut self, result: usize, [top, bottom]: [usize; 2], share: Share) {
        let inverse = self.inverse(bottom);
        self.chain(top, share, &[inverse]);
        if let Step::Apply(Sqrt, [square, ..]) = self.steps.list[bottom] {
            // Past the root, whose derivative at 0 would hide the pole.
            let half = self.steps.constant(-0.5);
            self.saturating_chain(square, share, &[half, result, inverse, inverse]);
        } else {
            self.saturating_chain(bottom, share.negated(), &[result, inverse]);
        }
    }

    fn multiplied_power(&mut self, result: usize, base: usize, power: f64, share: Share) {
        if self.steps.is_distance(base) && power % 2.0 == 0.0 {
            let square = self.variable(PairVariables::SQUARED_DISTANCE);
            return self.multiplied_power(result, square, power / 2.0, share);
        }
        let steps = &mut *self.steps;
        let share = share.scaled(steps, power);
        if power < 0.0 {
            let inverse = match power.fract() {
                0.0 => self.inverse(base),
                _ => {
                    let root = steps.power(base, -0.5, false);
                    steps.multiply(root, root)
                }
            };
            return self.saturating_chain(base, share, &[result, inverse]);
        }
        let lower = steps.power(base, power - 1.0, false);
        let share = if power < 1.0 {
            share.only_where(steps, base)
        } else {
            share
        };
        self.chain(base, share, &[lower]);
    }

    fn power(&mut self, result: usize, [base, exponent]: [usize; 2], share: Share) {
        let steps = &mut *self.steps;
        let [zero, one, pole] = [0.0, 1.0, f64::NEG_INFINITY].map(|value| steps.constant(value));
        let is_pole = steps.apply(Less, [exponent, zero]);
        let is_linear = steps.apply(Equal, [exponent, one]);
        let at_zero = steps.apply(If, [is_pole, pole, is_linear]);
        // A second power would cost ten times as much. The fast quotient fails for a subnormal base.
        let lower = steps.divide(result, base, true);
        let elsewhere = steps.multiply(exponent, lower);
        let by_base = steps.apply(If, [base, elsewhere, at_zero]);
        self.saturating_chain(base, share, &[by_base]);

        let log = self.steps.apply(Log, [base]);
        let share = share.only_where(self.steps, base);
        self.saturating_chain(exponent, share, &[result, log]);
    }

    /// At 1 and -1 it gives 0, as a root does at 0, so that parallel vectors make no NaN.
    fn inverse_sine(&mut self, sine: usize, share: Share) {
        let steps = &mut *self.steps;
        // `1 - sine^2` would lose digits near the ends.
        let one = steps.constant(1.0);
        let [below, above] = [Subtract, Add].map(|side| steps.apply(side, [one, sine]));
        let square = steps.multiply(below, above);
        let secant = steps.power(square, -0.5, false);
        let share = share.only_where(steps, square);
        self.chain(sine, share, &[secant]);
    }

    /// It gives 0 at the origin, and infinitely far from it.
    fn angle(&mut self, [y, x]: [usize; 2], share: Share) {
        // Over the greater magnitude, the squares stay in range.
        let magnitudes = [y, x].map(|side| self.steps.apply(Abs, [side]));
        let greater = self.steps.apply(Max, magnitudes);
        let inverse = self.inverse(greater);
        let steps = &mut *self.steps;
        let [rise, run] = [y, x].map(|side| steps.multiply(side, inverse));
        let squares = [rise, run].map(|side| steps.multiply(side, side));
        let sum = steps.apply(Add, squares);
        let factor = steps.divide(inverse, sum, false);
        let [by_y, by_x] = [run, rise].map(|side| steps.multiply(side, factor));
        let share = share.only_where(steps, greater).only_where(steps, inverse);
        self.saturating_chain(y, share, &[by_y]);
        self.saturating_chain(x, share.negated(), &[by_x]);
    }

    fn choice(&mut self, condition: usize, branches: [usize; 2], share: Share) {
        let opposite = self.steps.apply(Not, [condition]);
        for (branch, is_taken) in branches.into_iter().zip([condition, opposite]) {
            let share = share.only_where(self.steps, is_taken);
            self.add(branch, share);
        }
    }

    fn chain(&mut self, argument: usize, share: Share, factors: &[usize]) {
        let share = self.product(share, factors);
        self.add(argument, share);
    }

    /// For an operation that is flat where its argument is infinite.
    fn saturating_chain(&mut self, argument: usize, share: Share, factors: &[usize]) {
        let share = self.product(share, factors);
        self.add(argument, share.saturating(true));
    }

    fn product(&mut self, share: Share, factors: &[usize]) -> Share {
        let times = |share: Share, &factor| share.times(self.steps, factor);
        factors.iter().fold(share, times)
    }

    fn add(&mut self, step: usize, share: Share) {
        if self.steps.literal(step).is_none() && !share.is_zero() {
            let known = self.by_step.get(&step);
            let sum = known.map_or(share, |known| known.plus(self.steps, share));
            self.by_step.insert(step, sum);
        }
    }

    fn inverse(&mut self, step: usize) -> usize {
        if let Some(literal) = self.steps.literal(step) {
            return self.steps.constant(1.0 / literal);
        }
        let one = self.steps.constant(1.0);
        self.steps.divide(one, step, false)
    }

    fn variable(&mut self, variable: usize) -> usize {
        self.steps.push(Step::Operand(variable))
    }

    fn of_variable(&mut self, variable: usize) -> Option<Share> {
        let step = self.variable(variable);
        self.by_step.get(&step).copied()
    }
}
