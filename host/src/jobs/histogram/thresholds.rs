//! An axis's edges as keys, and the estimate that is fitted to them: the two halves of a [`Binning`].

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::binning::{Binning, Spacing};
use tuplewise_gpu::jobs::histogram::shape::Quantity;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::schedule::traversal::Reach;

/// Far more than an estimate's roundings, and than the error of a rough root, as shares of the numbers involved.
const ROUNDING: f64 = 1.0 / (1 << 21) as f64;
const ROUNDING_OF_A_ROOT: f64 = 1.0 / (1 << 17) as f64;

pub(super) struct Thresholds<T> {
    /// The least key of each slot after the first. The last is NaN if no key is past the last edge.
    keys: Vec<T>,
    /// The greatest key that is not past the last edge.
    highest: T,
    /// The least value of the quantity that is past it, or infinity.
    pub end: T,
    pub estimate: Estimate<T>,
}

#[derive(Clone, Copy)]
pub(super) struct Estimate<T> {
    pub spacing: Spacing,
    scale: T,
    offset: T,
    /// The most that it is below a key's slot.
    shortfall: u32,
}

impl<T: Scalar> Thresholds<T> {
    /// There are at least two edges, which never fall.
    pub fn new(edges: &[f64], quantity: Quantity, is_squared: bool) -> Self {
        let least_that = |edge: f64, is_enough: fn(&f64, &f64) -> bool| {
            let nearest = T::from_f64(edge);
            if is_enough(&nearest.widen(), &edge) {
                nearest
            } else {
                next_up(nearest)
            }
        };
        let (&last, lows) = edges.split_last().expect("there are edges");
        let end = least_that(last, f64::gt);
        let values = lows.iter().map(|&edge| least_that(edge, f64::ge));
        let key = |value: T| match is_squared {
            true if value > T::zeroed() => Reach::new(value).squared,
            true => T::zeroed(),
            false => value,
        };
        let mut keys = Vec::from_iter(values.chain([end]).map(key));
        let mut highest = next_up(key(end).negated()).negated();
        // An infinite named quantity has overflowed, or is not defined.
        if last == f64::INFINITY && quantity == Quantity::FUNCTION {
            (highest, keys[lows.len()]) = (end, T::from_f64(f64::NAN));
        }
        Self {
            estimate: Estimate::best(&keys, is_squared),
            keys,
            highest,
            end,
        }
    }

    pub fn bins(&self) -> u32 {
        self.keys.len() as u32 - 1
    }

    /// Whether a key takes more than one comparison.
    pub fn is_searched(&self) -> bool {
        self.estimate.shortfall > 1
    }

    /// That whose thresholds are the [table](Thresholds::table) at this address.
    pub fn binning(&self, thresholds: Global<T>) -> Binning<T> {
        Binning {
            thresholds,
            lowest: self.keys[0],
            highest: self.highest,
            scale: self.estimate.scale,
            offset: self.estimate.offset,
            bins: self.bins(),
            first_step: 1 << self.estimate.shortfall.max(1).ilog2(),
        }
    }

    pub fn table(&self) -> impl Iterator<Item = T> {
        let padding = std::iter::repeat(T::from_f64(f64::NAN));
        (self.keys.iter().copied().chain(padding)).take(self.length())
    }

    pub fn length(&self) -> usize {
        self.binning(Global::NONE).count() as usize
    }
}

impl<T: Scalar> Estimate<T> {
    /// That which leaves the fewest comparisons.
    fn best(keys: &[T], are_squares: bool) -> Self {
        let mut best = Self {
            spacing: Spacing::LINEAR,
            scale: T::zeroed(),
            offset: T::zeroed(),
            shortfall: keys.len() as u32,
        };
        for (spacing, is_possible) in [
            (Spacing::ROOT, are_squares),
            (Spacing::LINEAR, true),
            (Spacing::LOGARITHMIC, keys[0] >= T::zeroed()),
        ] {
            if is_possible && best.shortfall > 1 {
                let fitted = Self::fitted(keys, spacing);
                best = fitted
                    .filter(|it| it.shortfall < best.shortfall)
                    .unwrap_or(best);
            }
        }
        best
    }

    /// It has the slope between two thresholds, and lies as high as it can without passing any slot.
    fn fitted(keys: &[T], spacing: Spacing) -> Option<Self> {
        let (bins, spaced) = (keys.len() - 1, |slot: usize| spacing.of(keys[slot]).widen());
        // The outer edges are often far from the rest, as 0 is from logarithmic ones.
        let (first, last) = if bins > 2 { (1, bins - 1) } else { (0, bins) };
        let whole = bins as f64;
        let scale = T::from_f64((last - first) as f64 / (spaced(last) - spaced(first)) / whole);
        let slope = scale.widen() * whole;

        let rounding = if spacing == Spacing::ROOT {
            ROUNDING_OF_A_ROOT
        } else {
            ROUNDING
        };
        let besides = ROUNDING * ((slope * spaced(first)).abs() + 2.0 * whole);
        // The most or the least that the keys next to a threshold can come to, before the offset.
        let bound = |slot: usize, side: f64| {
            let value = slope * spaced(slot);
            value * (1.0 + side * rounding * value.signum()) + side * besides
        };
        let room = (0..bins).map(|slot| slot as f64 + 0.5 - bound(slot, 1.0));
        let offset = room.fold(f64::INFINITY, f64::min);
        let shortfall = |slot: usize| {
            let least = (bound(slot, -1.0) + offset).clamp(0.0, whole);
            (slot as u32 + 1).saturating_sub((least - 0.5).ceil() as u32)
        };
        let passable = (0..=bins).filter(|&slot| !keys[slot].widen().is_nan());
        let estimate = Self {
            spacing,
            scale,
            offset: T::from_f64(offset / whole),
            shortfall: passable.map(shortfall).max()?,
        };
        // The bounds take the offset to be about as large as the first threshold's place.
        let is_bounded = offset.abs() <= (slope * spaced(first)).abs() + 2.0 * whole;
        (slope > 0.0 && slope.is_finite() && is_bounded).then_some(estimate)
    }
}

/// As `f64::next_up`, of a number.
fn next_up<T: Scalar>(value: T) -> T {
    match value.widen() {
        f64::INFINITY => value,
        ..0.0 => T::from_word(value.to_word() - 1),
        _ => T::from_word(value.abs().to_word() + 1),
    }
}
