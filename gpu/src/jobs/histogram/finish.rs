//! Turns a weighted histogram's totals into its result.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::thread_number;
use crate::math::vector::{Extended, power_of_two};

/// Cutting a product to a unit this many bits below it costs under half of the 1e-12 that a bin may be off by.
pub const BITS_KEPT: i32 = 41;

/// What a bin's sum of weights is a whole number of.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Unit {
    /// Of two.
    pub exponent: i32,
    /// Non-zero if even the least product keeps its digits.
    pub keeps_all: u32,
}

impl Unit {
    /// Whether a bin of so many pairs has lost too little to matter beside its `sum`.
    #[inline(always)]
    pub fn is_accurate(self, count: u64, sum: i128) -> bool {
        self.keeps_all != 0 || sum.unsigned_abs() >= u128::from(count) << BITS_KEPT
    }

    #[inline(always)]
    pub fn weight(self, sum: i128) -> Extended {
        Extended::new(nearest(sum)).shifted(self.exponent.into())
    }
}

/// `value as f64`, for which a GPU has no routine.
#[inline(always)]
fn nearest(value: i128) -> f64 {
    let magnitude = value.unsigned_abs();
    let shift = u64::BITS - ((magnitude >> 64) as u64).leading_zeros();
    // The last bit says whether any were dropped, which breaks a tie.
    let top = (magnitude >> shift) as u64 | u64::from(magnitude >> shift << shift != magnitude);
    let rounded = top as f64 * power_of_two(shift as i32);
    if value < 0 { -rounded } else { rounded }
}

/// The weight of a bin's total, which has its count first.
#[inline(always)]
pub fn sum_of([_, low, high]: [u64; 3]) -> i128 {
    i128::from(high) << 64 | i128::from(low)
}

/// Launched with a thread for each of the `bins`, which each array has room for.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishBins {
    pub totals: Global<[u64; 3]>,
    pub counts: Global<u64>,
    pub weights: Global<f64>,
    pub extended_weights: Global<Extended>,
    /// One number, which counts up the bins whose weights are not [accurate](Unit::is_accurate).
    pub inaccurate: Global<u64>,
    pub bins: u64,
    pub unit: Unit,
}

impl Kernel for FinishBins {
    #[inline(always)]
    unsafe fn run(self) {
        let bin = thread_number();
        if bin >= self.bins {
            return;
        }
        // SAFETY: each array holds this bin, which is this thread's alone.
        unsafe {
            let total = self.totals.skip(bin).load();
            self.counts.skip(bin).store(total[0]);
            let weight = self.unit.weight(sum_of(total));
            self.weights.skip(bin).store(weight.value());
            self.extended_weights.skip(bin).store(weight);
            if !self.unit.is_accurate(total[0], sum_of(total)) {
                self.inaccurate.atomic_add(1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_sum_rounds_as_a_cast_does() {
        for high in 53..126 {
            let (power, half) = (1_i128 << high, 1_i128 << (high - 53));
            for rest in [-1, 0, 1, half - 1, half, half + 1, 3 * half - 1, 3 * half] {
                for value in [power + rest, -power - rest, rest] {
                    assert_eq!(nearest(value), value as f64, "{value}");
                }
            }
        }
        assert_eq!(nearest(i128::MIN), i128::MIN as f64);
    }
}
