//! Exact values as fractions of integers that the job's floats hold. Every step carries the range of its
//! values, and gives `None` where that range, and so the step, might be rounded.

use num_integer::Integer;
use num_traits::ToPrimitive;
use tuplewise_gpu::ops::formula::Operation;
use tuplewise_gpu::ops::formula::Operation::*;

use super::list::Extent;
use super::nodes::{Id, Nodes};
use super::number::Number;
use crate::base::ratio::Ratio;
use crate::runtime::program::apply;

/// Up to this, the roundings in an [`Extent`] cannot change a decimal's digits.
const MOST_DIGITS_OF_AN_EXTENT: f64 = (1_u64 << 44) as f64;

/// A node whose value is an integer from `low` to `high`, or NaN.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub node: Id,
    pub low: f64,
    pub high: f64,
}

/// A positive fraction in lowest terms.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scale(u128, u128);

/// `scale * top / bottom`. The scale is applied on the host, so a constant factor costs nothing.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub top: Whole,
    pub bottom: Whole,
    pub scale: Scale,
}

impl Scale {
    pub const ONE: Self = Self(1, 1);

    fn new(top: u128, bottom: u128) -> Self {
        let common = top.gcd(&bottom);
        Self(top / common, bottom / common)
    }

    fn times(self, other: Self) -> Option<Self> {
        let (a, b) = (Self::new(self.0, other.1), Self::new(other.0, self.1));
        Some(Self(a.0.checked_mul(b.0)?, a.1.checked_mul(b.1)?))
    }

    fn inverse(self) -> Self {
        Self(self.1, self.0)
    }

    pub fn ratio(self) -> Ratio {
        Ratio::whole(self.0).over(&Ratio::whole(self.1))
    }
}

impl Whole {
    pub fn most(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn is_one(self, nodes: &Nodes) -> bool {
        nodes.value(self.node) == Some(1.0)
    }

    fn new(nodes: &Nodes, node: Id, [low, high]: [f64; 2]) -> Option<Self> {
        (-nodes.integers < low && high < nodes.integers).then_some(Self { node, low, high })
    }

    fn constant(nodes: &mut Nodes, value: f64) -> Option<Self> {
        let node = nodes.constant(value);
        Self::new(nodes, node, [value; 2])
    }

    fn of(
        nodes: &mut Nodes,
        operation: Operation,
        arguments: &[Self],
        range: [f64; 2],
    ) -> Option<Self> {
        let node = nodes.apply(operation, &Vec::from_iter(arguments.iter().map(|a| a.node)));
        Self::new(nodes, node, range)
    }

    fn has_no_zero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }

    /// The range of a function that is monotonic in each argument.
    fn corners(self, other: Self, function: fn(f64, f64) -> f64) -> [f64; 2] {
        let all = [self.low, self.high].map(|a| [other.low, other.high].map(|b| function(a, b)));
        let all = all.as_flattened().iter().copied();
        [
            all.clone().fold(f64::INFINITY, f64::min),
            all.fold(f64::NEG_INFINITY, f64::max),
        ]
    }

    fn times(self, nodes: &mut Nodes, other: Self) -> Option<Self> {
        let [low, high] = self.corners(other, |a, b| a * b);
        let low = if self.node == other.node {
            low.max(0.0)
        } else {
            low
        };
        match (nodes.value(self.node), nodes.value(other.node)) {
            (Some(1.0), _) => Some(other),
            (_, Some(1.0)) => Some(self),
            (Some(a), Some(b)) => Self::constant(nodes, a * b),
            _ => Self::of(nodes, Multiply, &[self, other], [low, high]),
        }
    }

    fn times_factor(self, nodes: &mut Nodes, factor: u128) -> Option<Self> {
        let factor = Self::constant(nodes, factor as f64)?;
        self.times(nodes, factor)
    }

    fn abs(self, nodes: &mut Nodes) -> Option<Self> {
        match nodes.value(self.node) {
            Some(value) => Self::constant(nodes, value.abs()),
            None => Self::of(
                nodes,
                Abs,
                &[self],
                [self.low.max(-self.high).max(0.0), self.most()],
            ),
        }
    }
}

impl Scaled {
    pub fn new(nodes: &mut Nodes, top: Whole, scale: Scale) -> Option<Self> {
        let bottom = Whole::constant(nodes, 1.0)?;
        Some(Self { top, bottom, scale })
    }

    pub fn of_constant(nodes: &mut Nodes, number: &Number) -> Option<Self> {
        let (sign, scale) = match number {
            Number::Special(zero @ 0.0) => (*zero, Scale::ONE),
            Number::Ratio(Ratio { top, bottom }) => {
                let top = top.to_i128()?;
                (
                    top.signum() as f64,
                    Scale::new(top.unsigned_abs(), bottom.to_u128()?),
                )
            }
            _ => return None,
        };
        let top = Whole::constant(nodes, sign)?;
        Self::new(nodes, top, scale)
    }

    /// `node` has a list's rounded values, from which a short decimal's digits can be had again.
    pub fn of_list(nodes: &mut Nodes, mut node: Id, extent: Extent) -> Option<Self> {
        let power = 10_u128
            .checked_pow(extent.places)
            .filter(|_| !extent.has_specials)?;
        let range = [extent.low, extent.high].map(|end| (end * power as f64).round());
        if power > 1 {
            // The product below is then within a quarter of the digits.
            let most = (nodes.integers / 16.0).min(MOST_DIGITS_OF_AN_EXTENT);
            if range[0] < -most || range[1] > most || extent.magnitudes.0 < nodes.safe.0 {
                return None;
            }
            let (power, half) = (nodes.literal(power as f64), nodes.literal(0.5));
            node = nodes.apply(Multiply, &[node, power]);
            node = nodes.apply(Add, &[node, half]);
            node = nodes.apply(Floor, &[node]);
        }
        Self::new(nodes, Whole::new(nodes, node, range)?, Scale(1, power))
    }

    /// Itself, if its form shows that it is whole.
    pub fn whole(self, nodes: &mut Nodes) -> Option<Whole> {
        (self.bottom.is_one(nodes) && self.scale.1 == 1)
            .then(|| self.top.times_factor(nodes, self.scale.0))?
    }

    /// Of one or two arguments, of which a lone one is given twice. The sign of a result that is zero
    /// matters only to what divides by it, and is right if it `is_in_a_divisor`.
    pub fn apply(
        nodes: &mut Nodes,
        operation: Operation,
        [a, b]: [Self; 2],
        is_in_a_divisor: bool,
    ) -> Option<Self> {
        let (top, bottom, scale) = match operation {
            Negate => {
                let top = Whole::of(nodes, Negate, &[a.top], [-a.top.high, -a.top.low])?;
                (top, a.bottom, a.scale)
            }
            Abs => (a.top.abs(nodes)?, a.bottom.abs(nodes)?, a.scale),
            Multiply => (
                a.top.times(nodes, b.top)?,
                a.bottom.times(nodes, b.bottom)?,
                a.scale.times(b.scale)?,
            ),
            Divide => {
                // A constant's top is its sign, which is its own inverse.
                let is_a_sign = nodes.value(b.top.node) == Some(-1.0);
                let (top, bottom) = if is_a_sign {
                    (b.top, b.bottom)
                } else {
                    (b.bottom, b.top)
                };
                let scale = b.scale.inverse();
                return Self::apply(
                    nodes,
                    Multiply,
                    [a, Self { top, bottom, scale }],
                    is_in_a_divisor,
                );
            }
            Add | Subtract => {
                // Over one denominator, two infinities would make 0/0.
                let can_be_negative = a.bottom.low < 0.0 || b.bottom.low < 0.0;
                if !(a.bottom.has_no_zero() || b.bottom.has_no_zero())
                    || is_in_a_divisor && can_be_negative
                {
                    return None;
                }
                let ([x, y], scale) = Self::on_one_scale(nodes, [a, b])?;
                let (x, y) = (x.times(nodes, b.bottom)?, y.times(nodes, a.bottom)?);
                let range = x.corners(
                    y,
                    if operation == Add {
                        |x, y| x + y
                    } else {
                        |x, y| x - y
                    },
                );
                (
                    Whole::of(nodes, operation, &[x, y], range)?,
                    a.bottom.times(nodes, b.bottom)?,
                    scale,
                )
            }
            Floor | Ceil | Round => {
                let top = a.top.times_factor(nodes, a.scale.0)?;
                let bottom = a
                    .bottom
                    .times_factor(nodes, a.scale.1)
                    .filter(|bottom| bottom.has_no_zero())?;
                // A quotient of such integers is never rounded to a whole number. It takes a bit more
                // never to be rounded to a half.
                if operation == Round && !bottom.is_one(nodes) && top.most() >= nodes.integers / 2.0
                {
                    return None;
                }
                let quotient = Self { top, bottom, ..a }.quotient(nodes);
                let node = nodes.apply(operation, &[quotient]);
                let range = top.corners(bottom, |top, bottom| top / bottom);
                let range = range.map(|end| apply(operation, [end; 3]));
                return Self::new(nodes, Whole::new(nodes, node, range)?, Scale::ONE);
            }
            Min | Max | Modulo => {
                let ([x, y], scale) = Self::as_integers(nodes, [a, b])?;
                let range = match operation {
                    Modulo => [y.low.min(0.0), y.high.max(0.0)],
                    _ => x.corners(y, if operation == Min { f64::min } else { f64::max }),
                };
                (
                    Whole::of(nodes, operation, &[x, y], range)?,
                    a.bottom,
                    scale,
                )
            }
            _ => return None,
        };
        Some(Self { top, bottom, scale })
    }

    pub fn choose(nodes: &mut Nodes, condition: Id, [a, b]: [Self; 2]) -> Option<Self> {
        let ([x, y], scale) = Self::as_integers(nodes, [a, b])?;
        let node = nodes.apply(If, &[condition, x.node, y.node]);
        Self::new(
            nodes,
            Whole::new(nodes, node, [x.low.min(y.low), x.high.max(y.high)])?,
            scale,
        )
    }

    /// To a power that differs between rows.
    pub fn power(self, nodes: &mut Nodes, exponent: Whole) -> Option<Self> {
        let base = self.whole(nodes).filter(|_| exponent.low >= 0.0)?;
        // The operation is exact where the type holds the result. `powf` need not be.
        let most = (base.most().max(1.0).powf(exponent.high) * (1.0 + 1e-9)).ceil();
        let low = if base.low >= 0.0 {
            base.low.min(1.0)
        } else {
            -most
        };
        let top = Whole::of(nodes, Power, &[base, exponent], [low, most])?;
        Self::new(nodes, top, Scale::ONE)
    }

    /// Two nodes that compare as these values do.
    pub fn comparable(nodes: &mut Nodes, [a, b]: [Self; 2]) -> Option<[Id; 2]> {
        let ([x, y], _) = Self::on_one_scale(nodes, [a, b])?;
        // Fractions that differ do so by at least 1 over both bottoms, which rounding then cannot close.
        let greatest = f64::max(x.most() * b.bottom.most(), y.most() * a.bottom.most());
        let are_whole = a.bottom.is_one(nodes) && b.bottom.is_one(nodes);
        (are_whole || greatest <= nodes.integers / 4.0)
            .then(|| [Self { top: x, ..a }, Self { top: y, ..b }].map(|side| side.quotient(nodes)))
    }

    /// Two nodes that compare as this and a constant do: its top, and a whole or half number.
    pub fn comparable_with(self, nodes: &mut Nodes, constant: &Number) -> Option<[Id; 2]> {
        let threshold = match constant {
            Number::Ratio(ratio) => {
                let exact = ratio.over(&self.scale.ratio());
                exact.floor().to_f64()? + if exact.is_whole() { 0.0 } else { 0.5 }
            }
            Number::Special(value) => *value,
            Number::Rough { .. } => return None,
        };
        let threshold = threshold.clamp(self.top.low - 1.0, self.top.high + 1.0);
        (self.bottom.is_one(nodes) && threshold.abs() < nodes.integers / 4.0)
            .then(|| [self.top.node, nodes.constant(threshold)])
    }

    fn quotient(self, nodes: &mut Nodes) -> Id {
        match self.bottom.is_one(nodes) {
            true => self.top.node,
            false => nodes.apply(Divide, &[self.top.node, self.bottom.node]),
        }
    }

    /// Their tops on the greatest scale that keeps both whole, and that scale.
    fn on_one_scale(nodes: &mut Nodes, [a, b]: [Self; 2]) -> Option<([Whole; 2], Scale)> {
        if let Some(zero) = [a, b].iter().position(|side| side.top.most() == 0.0) {
            return Some(([a.top, b.top], [b, a][zero].scale));
        }
        let Scale(of_a, of_b) = a.scale.times(b.scale.inverse())?;
        let tops = [
            a.top.times_factor(nodes, of_a)?,
            b.top.times_factor(nodes, of_b)?,
        ];
        Some((tops, a.scale.times(Scale(1, of_a))?))
    }

    /// [`Scaled::on_one_scale`], for values without bottoms.
    fn as_integers(nodes: &mut Nodes, sides: [Self; 2]) -> Option<([Whole; 2], Scale)> {
        sides
            .iter()
            .all(|side| side.bottom.is_one(nodes))
            .then(|| Self::on_one_scale(nodes, sides))?
    }
}
