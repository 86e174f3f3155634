//! The arithmetic of the chain rule. It leaves out zeros and ones, and keeps a NaN from spreading where the
//! derivative is known to be zero.

use tuplewise_gpu::ops::formula::{Operation, PairVariables};

use super::steps::Steps;
use crate::runtime::program::Step;

/// Literal factors are multiplied in advance while `f32` can hold their product with room to spare.
const SCALES: std::ops::Range<f64> = 1e-30..1e30;

/// A share of the formula's derivative by some step: `scale * product` where `mask` holds, and 0 elsewhere.
#[derive(Clone, Copy)]
pub(super) struct Share {
    scale: f64,
    /// Without one it is 1.
    product: Option<usize>,
    /// It is applied last, as zero times a later factor could be NaN.
    mask: Option<usize>,
    /// Whether the product can be zero because the step is infinite, as `exp(x)` can be in `1/(1+exp(x))`.
    saturates: bool,
}

impl Share {
    pub const ONE: Self = Self {
        scale: 1.0,
        product: None,
        mask: None,
        saturates: false,
    };

    pub fn negated(self) -> Self {
        Self {
            scale: -self.scale,
            ..self
        }
    }

    pub fn saturating(self, saturates: bool) -> Self {
        Self { saturates, ..self }
    }

    pub fn is_zero(self) -> bool {
        self.scale == 0.0
    }

    pub fn scaled(self, steps: &mut Steps, factor: f64) -> Self {
        if SCALES.contains(&(self.scale * factor).abs()) || factor == 0.0 {
            return Self {
                scale: self.scale * factor,
                ..self
            };
        }
        Self {
            scale: factor,
            product: Some(self.unmasked(steps)),
            ..self
        }
    }

    pub fn times(mut self, steps: &mut Steps, factor: usize) -> Self {
        if let Some(literal) = steps.literal(factor) {
            return self.scaled(steps, literal);
        }
        let Some(product) = self.product else {
            return Self {
                product: Some(factor),
                ..self
            };
        };
        if self.saturates && can_be_infinite(steps, factor) {
            self = self.only_where(steps, product).saturating(false);
        }
        Self {
            product: Some(steps.multiply(product, factor)),
            ..self
        }
    }

    /// Zero where the `condition` is.
    pub fn only_where(self, steps: &mut Steps, condition: usize) -> Self {
        let mask = match self.mask {
            Some(mask) if mask != condition => steps.apply(Operation::And, [mask, condition]),
            _ => condition,
        };
        Self {
            mask: Some(mask),
            ..self
        }
    }

    pub fn plus(self, steps: &mut Steps, other: Self) -> Self {
        let (scale, operation) = match (self.scale, other.scale) {
            (mine, its) if mine == its => (mine, Operation::Add),
            (mine, its) if mine == -its => (mine, Operation::Subtract),
            _ => (1.0, Operation::Add),
        };
        let is_common = self.scale.abs() == other.scale.abs();
        let parts = [self, other].map(|part| {
            let part = Self {
                scale: if is_common { 1.0 } else { part.scale },
                mask: part.mask.filter(|_| self.mask != other.mask),
                ..part
            };
            part.step(steps)
        });
        let mask = self.mask.zip(other.mask).map(|(mine, its)| {
            if mine == its {
                mine
            } else {
                steps.apply(Operation::Or, [mine, its])
            }
        });
        Self {
            scale,
            product: Some(steps.apply(operation, parts)),
            mask,
            saturates: self.saturates || other.saturates,
        }
    }

    /// The step with its value.
    pub fn step(self, steps: &mut Steps) -> usize {
        let (value, zero) = (self.unmasked(steps), steps.constant(0.0));
        match self.mask.map(|mask| (mask, steps.list[mask])) {
            None => value,
            Some((_, Step::Apply(Operation::Not, [opposite, ..]))) => {
                steps.apply(Operation::If, [opposite, zero, value])
            }
            Some((mask, _)) => steps.apply(Operation::If, [mask, value, zero]),
        }
    }

    fn unmasked(self, steps: &mut Steps) -> usize {
        let scale = steps.constant(self.scale);
        match (self.product, self.scale) {
            (None, _) => scale,
            (Some(product), -1.0) => steps.apply(Operation::Negate, [product]),
            (Some(product), _) => steps.multiply(scale, product),
        }
    }
}

/// Whether it depends on a step that can be infinite for modest coordinates.
fn can_be_infinite(steps: &Steps, step: usize) -> bool {
    use tuplewise_gpu::ops::formula::Operation::*;
    steps.depends_on(step, |step| match step {
        Step::Apply(Divide | FastDivide, [_, bottom, _]) => steps.varies(bottom),
        Step::Apply(Exp | FastExp | FastExpOfProduct | Power | FastInverseSqrt, _) => true,
        Step::Apply(Log | Log2 | Log10, _) => true,
        _ => step == Step::Operand(PairVariables::INVERSE_DISTANCE),
    })
}
