//! What a product of rounded rows proves about their distance.
//!
//! # Terms
//! Each row is centred and scaled, which gives `x`, and is then rounded, which gives `x'`. The rounding moved it
//! by `e = |x - x'|`, which is measured, and `n = |x'|^2`. Every metric that is served rises with a pair's *gap* `G`:
//! `|x - y|^2 / 2`, or for the inner product `-x.y`. The computed `x'.y'` is `p`, and the width is `w`.
//!
//! # Claim
//! With `h = 2^-10`, and a [margin](Bound::offsets) `m` for each row, the estimate `A = (n_x + n_y) / 2 - p`, or for
//! the inner product `A = -p`, has `|A - G| <= h |G| + m_x + m_y`.
//!
//! # Proof
//! 1. *Summing.* A tensor core multiplies exactly. It adds four or more products to a sum at once, and truncates each
//!    term, and the result, by at most `2^-23` of the largest, which is at most `|x'| |y'| <= (n_x + n_y) / 2`. A CPU
//!    errs less. So `p` is within `1.5 w 2^-24 (n_x + n_y)`, and half of each `n` within `0.5 w 2^-24 n`. Together, `A`
//!    is within `w 2^-23 (n_x + n_y)` of the rounded rows' gap `G'`.
//! 2. *Rounding, for a distance.* The rounded rows are points too, so `|x' - y'|` is within `s = e_x + e_y` of
//!    `d = |x - y|`. As `2 d s <= h d^2 + s^2 / h` and `s^2 <= 2 e_x^2 + 2 e_y^2`, it follows that
//!    `|G' - G| <= h G + 1025 (e_x^2 + e_y^2)`. This is why near pairs in a tight clump stay apart: the error of the
//!    product alone would be in proportion to the norms.
//! 3. *Rounding, for the inner product.* `|x'.y' - x.y| <= e_x |y'| + e_y |x'| + e_x e_y`, and by the same inequality
//!    with `2^-12` that is at most `2^-13 (n_x + n_y) + 2049 (e_x^2 + e_y^2)`. The exact distance errs by at most
//!    `w 2^-24 |x| |y|`, which takes the place of the error of the norms in step 1.
//! 4. *The rest.* The margin has `32 x 2^-23 n` and 7% of the `e^2` term to spare. That covers the three roundings in
//!    centring and scaling, the error in measuring `e`, and the `f32` arithmetic of this file. [`LEAST_MARGIN`] covers
//!    underflow, here and in the exact distance, given [`GREATEST_SCALE`].
//!
//! Nothing is assumed of the rounding, so a row that is too small or too large for `f16` only gets a wide margin.
//!
//! # Use
//! A row's `lower` and `upper` offsets are its share of `A`, less and plus its margin. A column's *score* is `p` less its
//! lower offset, and its *sure score* is `p` less its upper one. By the claim,
//!
//! ```text
//! lower_x - score <= G + h |G|        G - h |G| <= upper_x - sure score
//! ```
//!
//! An exact distance, with its own rounding, puts two gaps out of order by less than `2^-13` of themselves, up to
//! [`WIDEST`]. So if K columns have a sure score of `t` or more, each of the K nearest, and each that ties with them,
//! has a score above [`threshold`]. No other column needs its exact distance.

use bytemuck::{Pod, Zeroable};

/// Past this width the margin rules out little.
pub const WIDEST: u32 = 1 << 14;
/// The rows are scaled by a factor from the reciprocal of this up to it.
pub const GREATEST_SCALE: f64 = (1_u64 << 32) as f64;
/// An exact distance may have overflowed, and so tie with any other, only if its gap is beyond this.
pub const GREATEST_GAP: f32 = (1_u64 << 60) as f32;
pub const LEAST_MARGIN: f32 = 1.0 / (1 << 30) as f32;
/// `h` on each side, the exact distances' error, and as much again to spare.
const SPREAD: f32 = 1.0 / 512.0 + 1.0 / 4096.0;

/// How a row's offsets follow from its `n` and its `e^2`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Bound {
    share_of_norm: f32,
    margin_of_norm: f32,
    margin_of_error: f32,
}

/// They are NaN for a row whose distances all are, or for padding. No test then passes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Offsets {
    pub lower: f32,
    pub upper: f32,
}

impl Bound {
    pub fn new(width: u32, is_inner_product: bool) -> Self {
        let of_summing = (width + 32) as f32 * f32::EPSILON;
        let (share_of_norm, of_rounding, margin_of_error) = match is_inner_product {
            false => (0.5, 0.0, 1100.0),
            true => (0.0, 1.0 / 8192.0, 2200.0),
        };
        Self {
            share_of_norm,
            margin_of_norm: of_summing + of_rounding,
            margin_of_error,
        }
    }

    /// From the rounded row's squared norm, which is finite, and the square of how far the rounding moved it.
    #[inline(always)]
    pub fn offsets(self, norm: f32, error: f32) -> Offsets {
        let margin = self.margin_of_norm * norm + self.margin_of_error * error + LEAST_MARGIN;
        Offsets {
            lower: self.share_of_norm * norm - margin,
            upper: self.share_of_norm * norm + margin,
        }
    }
}

impl Offsets {
    pub const NONE: Self = Self {
        lower: f32::NAN,
        upper: f32::NAN,
    };

    /// The sure score of a column that has these offsets and this score.
    #[inline(always)]
    pub fn sure(self, score: f32) -> f32 {
        // An infinite margin gives NaN, which `max` passes over.
        (score - (self.upper - self.lower)).max(f32::NEG_INFINITY)
    }
}

/// A score that is below those of all a row's K nearest, if K columns have this sure score. It is NaN if nothing follows.
#[inline(always)]
pub fn threshold(row: Offsets, sure: f32) -> f32 {
    row.lower - reach(row.upper - sure)
}

/// A pair whose gap is at most this one has a score above its row's lower offset, less the result.
/// It is NaN if nothing follows.
#[inline(always)]
pub fn reach(gap: f32) -> f32 {
    if gap.abs() < GREATEST_GAP {
        gap + gap.abs() * SPREAD
    } else {
        f32::NAN
    }
}
