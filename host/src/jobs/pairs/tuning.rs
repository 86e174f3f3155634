//! Caps on a thread's registers in the kernel of `pairs`, by architecture.
//!
//! With fewer registers to spare, the driver spreads a batch's roots among its other instructions and does
//! not queue them all at once; and more warps hide wide points' loads. A cap belongs to the architecture that
//! it was timed on: 56 registers suffice on 9.0, and spill on 7.5 to 8.9.

use std::ops::RangeInclusive;

use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs::Variant;
use tuplewise_gpu::terms::BuiltIn;

/// For an unweighted sum in `f32`.
pub struct RegisterCap {
    /// The compute capability of the cards that it is for.
    pub capability: (u32, u32),
    /// The points' numbers of coordinates.
    pub widths: RangeInclusive<u32>,
    /// The numbers of the built-in terms, or `None` for all.
    pub terms: Option<&'static [u32]>,
    /// The cap.
    pub registers: u32,
}

/// Those for 9.0 were chosen on an H100 by the `pairs` benchmark. `check-ptx` shows that none spills.
pub const REGISTER_CAPS: &[RegisterCap] = &[
    RegisterCap {
        capability: (9, 0),
        widths: 2..=2,
        terms: Some(&[BuiltIn::INVERSE_DISTANCE]),
        registers: 56,
    },
    RegisterCap {
        capability: (9, 0),
        widths: 3..=3,
        terms: Some(&[
            BuiltIn::INVERSE_DISTANCE,
            BuiltIn::SOFTENED,
            BuiltIn::GAUSSIAN,
        ]),
        registers: 72,
    },
    RegisterCap {
        capability: (9, 0),
        widths: Variant::WIDEST_CONSTANT + 1..=u32::MAX,
        terms: None,
        registers: 168,
    },
];

/// The cap for built-in term number `term`, if there is one.
pub(super) fn most_registers<T>(
    capability: (u32, u32),
    variant: Variant,
    term: u32,
) -> Option<u32> {
    let is_plain_sum = size_of::<T>() == 4
        && variant.statistics == Statistics::SUM
        && !variant.weighted
        && variant.attributes == 0;
    let fits = |cap: &&RegisterCap| {
        cap.capability == capability
            && cap.widths.contains(&variant.width)
            && cap.terms.is_none_or(|terms| terms.contains(&term))
    };
    let cap = REGISTER_CAPS.iter().find(fits).filter(|_| is_plain_sum)?;
    Some(cap.registers)
}
