//! Reduces a part, and again at another scale if a sum or a variance of its `f64` values needs that.

use tuplewise_gpu::jobs::columns::{Partial, Scale, Wanted};
use tuplewise_gpu::math::element::ElementType;

use super::Part;
use super::outcome::VALUES_FOR_A_THREAD;
use super::planes::Planes;
use crate::Result;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;

/// The partials of a part, at each scale that some column or group needs.
pub(crate) struct Passes {
    pub unscaled: Planes,
    down: Option<Planes>,
    up: Option<Planes>,
}

impl Passes {
    /// From the first pass. `reduce` makes any others.
    pub fn new(
        cpu: &Cpu,
        part: &Part,
        unscaled: Planes,
        reduce: &dyn Fn(&Part) -> Result<Planes>,
    ) -> Result<Self> {
        let pass_at = |scale| {
            let needs = |number| needs(&unscaled.get(number), scale);
            let any_in_piece = |piece: usize| {
                (piece * VALUES_FOR_A_THREAD..unscaled.len())
                    .take(VALUES_FOR_A_THREAD)
                    .any(needs)
            };
            let is_needed = can_need(part, scale)
                && match unscaled.len().div_ceil(VALUES_FOR_A_THREAD) {
                    0 | 1 => any_in_piece(0),
                    pieces => cpu
                        .install(|| parallel::map_below(pieces, &any_in_piece))
                        .contains(&true),
                };
            let rescaled = || Part {
                variant: part.variant.rescaled(scale),
                table: part.table.clone(),
                ..*part
            };
            is_needed.then(|| reduce(&rescaled())).transpose()
        };
        let (down, up) = (pass_at(Scale::Down)?, pass_at(Scale::Up)?);
        Ok(Self { unscaled, down, up })
    }

    /// The most memory that the later passes' results take, for one column of one group.
    pub fn bytes_of_an_entry(part: &Part) -> u64 {
        let scales = [Scale::Down, Scale::Up]
            .into_iter()
            .filter(|&scale| can_need(part, scale));
        let words = scales.map(|scale| part.variant.rescaled(scale).planes());
        u64::from(words.sum::<u32>()) * size_of::<u64>() as u64
    }

    /// A partial at the scale that the unscaled one asks for, and the factor that undoes the scale.
    #[inline(always)]
    pub fn get(&self, number: usize, scale_for: impl Fn(&Partial) -> Scale) -> (Partial, f64) {
        let partial = self.unscaled.get(number);
        let scale = scale_for(&partial);
        match (scale, &self.down, &self.up) {
            (Scale::Down, Some(planes), _) | (Scale::Up, _, Some(planes)) => {
                (planes.get(number), scale.factor().recip())
            }
            _ => (partial, 1.0),
        }
    }
}

fn can_need(part: &Part, scale: Scale) -> bool {
    let variant = part.variant;
    variant.element == ElementType::F64
        && (variant.has(Wanted::SPREAD) || (variant.has(Wanted::SUM) && scale == Scale::Down))
}

#[inline(always)]
fn needs(partial: &Partial, scale: Scale) -> bool {
    (partial.scale_for_sum() == scale || partial.scale_for_variance() == scale)
        && !partial.shows_nan()
}
