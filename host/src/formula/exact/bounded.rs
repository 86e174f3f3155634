//! Exact values as floats with a bound on their error, for where integers would be too long.
//!
//! The error is at most a share, which is known beforehand, of a magnitude. That is the value's own until
//! a sum may cancel or a step may leave the type's range. From there on it is computed beside the value,
//! by the same steps on the magnitudes of the terms. An overflow makes it infinite or NaN, and every test
//! of certainty then fails.

use tuplewise_gpu::ops::formula::Operation;
use tuplewise_gpu::ops::formula::Operation::*;

use super::list::Extent;
use super::nodes::{Id, Nodes};
use super::number::Number;
use super::scaled::{Scale, Scaled, Whole};

/// The bounds below leave out products of errors, which a test's factor of 2 covers up to this share.
const MOST_ERROR: f64 = 0.02;

#[derive(Clone, Copy)]
pub(super) struct Bounded {
    value: Id,
    /// As a share of the magnitude.
    error: f64,
    magnitude: Magnitude,
    /// 1 if the value is never below zero, -1 if it is never above, and otherwise 0.
    sign: f64,
    /// The bound holds where this condition does, or without one everywhere.
    holds: Option<Id>,
}

#[derive(Clone, Copy)]
enum Magnitude {
    /// The value's, which is in this range. Or else it is zero, infinite or NaN, as the exact one is.
    Own(f64, f64),
    /// Computed, and no less than the value's.
    Apart(Id),
}

impl Bounded {
    pub fn of_list(nodes: &mut Nodes, value: Id, extent: Extent) -> Self {
        let is_held = extent.places == 0 && extent.magnitudes.1 < nodes.integers;
        // A range's values in f32 are rounded twice.
        let error = if is_held { 0.0 } else { 2.0 / nodes.integers };
        let (is_positive, is_negative) = (extent.low >= 0.0, extent.high <= 0.0);
        let sign = if is_positive {
            1.0
        } else {
            -f64::from(is_negative)
        };
        let magnitude = Magnitude::Own(extent.magnitudes.0, extent.magnitudes.1);
        Self {
            value,
            error,
            magnitude,
            sign,
            holds: None,
        }
        .guarded(nodes)
    }

    pub fn of_constant(nodes: &mut Nodes, number: &Number) -> Self {
        let (value, magnitudes, is_whole) = match number {
            Number::Ratio(ratio) => (ratio.to_f64(), [ratio.to_f64().abs(); 2], ratio.is_whole()),
            Number::Special(value) => (*value, [f64::INFINITY, 0.0], true),
            Number::Rough { .. } => (f64::NAN, [0.0, f64::INFINITY], false),
        };
        let extent = Extent {
            low: value,
            high: value,
            magnitudes: magnitudes.into(),
            places: u32::from(!is_whole),
            has_specials: false,
        };
        // The device never gets a number that its type cannot hold.
        let value = match magnitudes {
            [_, most] if most > nodes.safe.1 => f64::NAN,
            [least, _] if least < nodes.safe.0 / nodes.integers => 0.0,
            _ => value,
        };
        let node = nodes.constant(value);
        Self::of_list(nodes, node, extent)
    }

    pub fn of_whole(nodes: &mut Nodes, whole: Whole) -> Self {
        let extent = Extent {
            low: whole.low,
            high: whole.high,
            magnitudes: (1.0, whole.most()),
            places: 0,
            has_specials: false,
        };
        Self::of_list(nodes, whole.node, extent)
    }

    /// The better of itself and the same value from integers, in which nothing has cancelled.
    pub fn or_from(self, nodes: &mut Nodes, scaled: Scaled) -> Self {
        let (is_unscaled, has_bottom) = (scaled.scale == Scale::ONE, !scaled.bottom.is_one(nodes));
        let is_tight = matches!(self.magnitude, Magnitude::Own(..)) && self.holds.is_none();
        if is_tight && (has_bottom || !is_unscaled) {
            return self;
        }
        let mut value = Self::of_whole(nodes, scaled.top);
        if !is_unscaled {
            let scale = Self::of_constant(nodes, &scaled.scale.ratio().into());
            value = Self::apply(nodes, Multiply, [value, scale]);
        }
        if has_bottom {
            let bottom = Self::of_whole(nodes, scaled.bottom);
            value = Self::apply(nodes, Divide, [value, bottom]);
        }
        value
    }

    /// Of one or two arguments, of which a lone one is given twice.
    pub fn apply(nodes: &mut Nodes, operation: Operation, [a, b]: [Self; 2]) -> Self {
        use Magnitude::*;
        let rounding = 1.0 / nodes.integers;
        let value = nodes.apply(operation, &[a.value, b.value][..operation.arguments()]);
        let mut holds = nodes.both(a.holds, b.holds);
        let (error, sign, magnitude) = match operation {
            Negate => (a.error, -a.sign, a.magnitude),
            Abs => (a.error, 1.0, a.magnitude),
            Add | Subtract | Min | Max => {
                let other_sign = if operation == Subtract {
                    -b.sign
                } else {
                    b.sign
                };
                let sign = if a.sign == other_sign { a.sign } else { 0.0 };
                let magnitude = match (a.magnitude, b.magnitude) {
                    (Own(a, x), Own(b, y)) if sign != 0.0 || matches!(operation, Min | Max) => {
                        Own(a.min(b), x + y)
                    }
                    _ => Apart(Self::of_magnitudes(nodes, Add, [a, b])),
                };
                (a.error.max(b.error) + rounding, sign, magnitude)
            }
            Multiply => {
                let magnitude = match (a.magnitude, b.magnitude) {
                    (Own(a, x), Own(b, y)) => Own(a * b, x * y),
                    _ => {
                        let product = Self::of_magnitudes(nodes, Multiply, [a, b]);
                        Apart(with_underflow(nodes, product))
                    }
                };
                let sign = if a.value == b.value {
                    1.0
                } else {
                    a.sign * b.sign
                };
                (a.error + b.error + rounding, sign, magnitude)
            }
            Divide => {
                // The sign of a quotient by zero is that of the zero.
                let is_by_a_number = nodes.value(b.value).is_some_and(f64::is_normal);
                let sign = if is_by_a_number { a.sign * b.sign } else { 0.0 };
                let error = a.error + b.error + rounding;
                if let (Own(a, x), Own(b, y)) = (a.magnitude, b.magnitude) {
                    (error, sign, Own(a / y, x / b))
                } else {
                    let (top, bottom) = (a.magnitude(nodes), b.abs(nodes));
                    let quotient = nodes.apply(Divide, &[top, bottom]);
                    let mut magnitude = with_underflow(nodes, quotient);
                    if let Apart(of_divisor) = b.magnitude {
                        // The exact divisor is then at least half of this one.
                        let margin = b.margin(nodes);
                        let is_clear = nodes.apply(Less, &[margin, bottom]);
                        holds = nodes.both(holds, Some(is_clear));
                        let cancellation = nodes.apply(Divide, &[of_divisor, bottom]);
                        magnitude = nodes.apply(Multiply, &[magnitude, cancellation]);
                    }
                    (2.0 * error, sign, Apart(magnitude))
                }
            }
            Floor | Ceil | Round => {
                let margin = a.margin(nodes);
                let ends = [Subtract, Add].map(|side| {
                    let end = nodes.apply(side, &[a.value, margin]);
                    nodes.apply(operation, &[end])
                });
                let is_clear = nodes.apply(Equal, &ends);
                holds = nodes.both(holds, Some(is_clear));
                if let (Round, Apart(_)) = (operation, a.magnitude) {
                    // Both ends can round to zeros, whose signs differ.
                    let size = a.abs(nodes);
                    let has_sign = nodes.apply(Less, &[margin, size]);
                    holds = nodes.both(holds, Some(has_sign));
                }
                (0.0, a.sign, Own(1.0, nodes.integers))
            }
            Modulo => {
                let quotient = Self::apply(nodes, Divide, [a, b]);
                let times = Self::apply(nodes, Floor, [quotient; 2]);
                let multiple = Self::apply(nodes, Multiply, [times, b]);
                // The sign of a zero would be wrong, so no zero may pass for exact.
                return Self::apply(nodes, Subtract, [a, multiple]).loosened(nodes);
            }
            _ => unreachable!("{operation:?} is not exact"),
        };
        Self {
            value,
            error,
            magnitude,
            sign,
            holds,
        }
        .guarded(nodes)
    }

    pub fn choose(nodes: &mut Nodes, condition: Id, [a, b]: [Self; 2]) -> Self {
        let magnitude = match (a.magnitude, b.magnitude) {
            (Magnitude::Own(a, x), Magnitude::Own(b, y)) => Magnitude::Own(a.min(b), x.max(y)),
            _ => {
                let arguments = [condition, a.magnitude(nodes), b.magnitude(nodes)];
                Magnitude::Apart(nodes.apply(If, &arguments))
            }
        };
        Self {
            value: nodes.apply(If, &[condition, a.value, b.value]),
            error: a.error.max(b.error),
            magnitude,
            sign: if a.sign == b.sign { a.sign } else { 0.0 },
            holds: nodes.both(a.holds, b.holds),
        }
    }

    /// To a power that differs between rows.
    pub fn power(mut self, nodes: &mut Nodes, exponent: Whole) -> Self {
        if let (Magnitude::Apart(_), true) = (self.magnitude, exponent.low < 0.0) {
            // The inverse of the base, to the opposite power where that is positive.
            let (zero, one) = (nodes.literal(0.0), Self::of_constant(nodes, &true.into()));
            let is_negative = nodes.apply(Less, &[exponent.node, zero]);
            let inverse = Self::apply(nodes, Divide, [one, self]);
            let node = nodes.apply(Abs, &[exponent.node]);
            let exponent = Whole {
                node,
                low: 0.0,
                high: exponent.most(),
            };
            return Self::choose(nodes, is_negative, [inverse, self]).power(nodes, exponent);
        }
        self.magnitude = match self.magnitude {
            Magnitude::Own(least, most) => {
                let ends = [least, most]
                    .map(|base| [exponent.low, exponent.high].map(|power| base.powf(power)));
                let ends = ends.as_flattened().iter().copied();
                Magnitude::Own(ends.clone().fold(1.0, f64::min), ends.fold(1.0, f64::max))
            }
            Magnitude::Apart(magnitude) => {
                let power = nodes.apply(Power, &[magnitude, exponent.node]);
                Magnitude::Apart(with_underflow(nodes, power))
            }
        };
        Self {
            value: nodes.apply(Power, &[self.value, exponent.node]),
            error: exponent.most() * self.error + 4.0 / nodes.integers,
            sign: if self.sign > 0.0 && exponent.low >= 0.0 {
                1.0
            } else {
                0.0
            },
            ..self
        }
        .guarded(nodes)
    }

    /// A comparison's outcome, which is the exact one in the rows that are not in doubt.
    pub fn compare(nodes: &mut Nodes, operation: Operation, [a, b]: [Self; 2]) -> Id {
        let (holds, error) = (nodes.both(a.holds, b.holds), a.error + b.error);
        let are_own = [a, b]
            .iter()
            .all(|side| matches!(side.magnitude, Magnitude::Own(..)));
        let constants = [a, b].map(|side| nodes.value(side.value));
        if are_own && error == 0.0 {
            let outcome = nodes.apply(operation, &[a.value, b.value]);
            return holds.map_or(outcome, |holds| {
                let opposite = nodes.apply(Not, &[outcome]);
                let [is_true, is_false] =
                    [outcome, opposite].map(|side| nodes.apply(And, &[side, holds]));
                nodes.in_doubt_unless(is_true, is_false)
            });
        }
        // One side is moved up and down by the margin, which costs nothing if it is a constant. Where two
        // values are close, the magnitude of either will do.
        let is_infinite = constants.map(|value| value.is_some_and(f64::is_infinite));
        let moves_a = is_infinite[1] || (constants[0].is_some() && !is_infinite[0]);
        let (mut moved, other) = if moves_a { (a, b) } else { (b, a) };
        if !are_own && !is_infinite.contains(&true) {
            moved.magnitude = Magnitude::Apart(Self::of_magnitudes(nodes, Add, [a, b]));
        }
        let margin = Self { error, ..moved }.margin(nodes);
        let [low, high] = [Subtract, Add].map(|side| nodes.apply(side, &[moved.value, margin]));
        let mut sides = [[other.value, low], [high, other.value]];
        sides.rotate_left(moves_a.into());
        let [is_less, is_greater] = sides.map(|sides| nodes.apply(Less, &sides));
        let (never, differs) = (nodes.literal(0.0), nodes.apply(Or, &[is_less, is_greater]));
        let [is_true, is_false] = match operation {
            Equal => [never, differs],
            Unequal => [differs, never],
            _ => [is_less, is_greater],
        }
        .map(|side| nodes.and(side, holds));
        nodes.in_doubt_unless(is_true, is_false)
    }

    /// Twice the bound, with room for the roundings of a test. It is NaN if the bound is of no use.
    fn margin(self, nodes: &mut Nodes) -> Id {
        let share = 2.0 * (self.error + 1.0 / nodes.integers);
        let share = nodes.constant(if self.error < MOST_ERROR {
            share
        } else {
            f64::NAN
        });
        let magnitude = self.magnitude(nodes);
        nodes.apply(Multiply, &[magnitude, share])
    }

    fn abs(self, nodes: &mut Nodes) -> Id {
        match self.sign {
            1.0 => self.value,
            _ => nodes.apply(Abs, &[self.value]),
        }
    }

    fn magnitude(self, nodes: &mut Nodes) -> Id {
        match self.magnitude {
            Magnitude::Own(..) => self.abs(nodes),
            Magnitude::Apart(magnitude) => magnitude,
        }
    }

    fn of_magnitudes(nodes: &mut Nodes, operation: Operation, arguments: [Self; 2]) -> Id {
        let magnitudes = arguments.map(|argument| argument.magnitude(nodes));
        nodes.apply(operation, &magnitudes)
    }

    /// Loosened, unless it is sure to stay within the type's range.
    fn guarded(self, nodes: &mut Nodes) -> Self {
        match self.magnitude {
            Magnitude::Own(least, most) if least >= nodes.safe.0 && most <= nodes.safe.1 => self,
            Magnitude::Own(..) => self.loosened(nodes),
            Magnitude::Apart(_) => self,
        }
    }

    fn loosened(self, nodes: &mut Nodes) -> Self {
        let magnitude = self.magnitude(nodes);
        Self {
            magnitude: Magnitude::Apart(with_underflow(nodes, magnitude)),
            error: self.error.max(1.0 / nodes.integers),
            ..self
        }
    }
}

/// A magnitude of which one rounding's share also covers any underflow.
fn with_underflow(nodes: &mut Nodes, magnitude: Id) -> Id {
    let least = nodes.literal(nodes.safe.0);
    nodes.apply(Add, &[magnitude, least])
}
