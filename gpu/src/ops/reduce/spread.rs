//! The variance and the standard deviation: of floats from their moments, and of integers from exact sums.

use bytemuck::{Pod, Zeroable};

use super::sum::{Sum, carried, digits, joined, words, words_for};
use super::summary::real;
use super::{
    Cell, Entry, Filler, Lanes, Merge, Onto, Output, Places, Reduce, ReduceCells, Stage,
    Statistics, Stretches, Summarise, Values, or_else,
};
use crate::math::element::ElementType;
use crate::math::vector::{Vector, power_of_two};

#[derive(Clone, Copy)]
pub struct Spread(pub Summarise);

/// What a variance is made from, for each lane of `W`. Keeping the mean apart from the squared deviations
/// means that a large offset cancels nothing.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C)]
pub struct Moments<W = f64> {
    pub count: W,
    pub mean: W,
    pub squared_deviations: W,
}

// SAFETY: fields of one type leave no padding.
unsafe impl<W: Pod> Pod for Moments<W> {}

impl<W: Vector> Moments<W> {
    /// The update of Chan, Golub and LeVeque. Either side may be empty.
    #[inline(always)]
    pub fn merge(self, later: Self) -> Self {
        let count = self.count + later.count;
        let gap = later.mean - self.mean;
        let shift = gap * (later.count / count.greater(W::constant(1.0)));
        let within = self.squared_deviations + later.squared_deviations;
        Self {
            count,
            mean: self.mean + shift,
            squared_deviations: (gap * self.count).mul_add(shift, within),
        }
    }
}

/// The partial of floats. A column's moments are about one of its values. The mean is then small, so that
/// however large the values' offset is, merging loses none of the digits that they differ in.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pivoted {
    pub moments: Moments,
    pub pivot: f64,
}

impl Pivoted {
    /// Keeps the squared deviations of values that differ above zero, even if every square underflowed.
    #[inline(always)]
    fn above_zero_if(mut self, values_differ: bool) -> Self {
        let least = if values_differ {
            f64::MIN_POSITIVE
        } else {
            0.0
        };
        self.moments.squared_deviations = self.moments.squared_deviations.greater(least);
        self
    }

    #[inline(always)]
    fn merge(self, mut later: Self) -> Self {
        if self.moments.count == 0.0 {
            return later;
        }
        if later.moments.count == 0.0 {
            return self;
        }
        later.moments.mean += later.pivot - self.pivot;
        let merged = Self {
            moments: self.moments.merge(later.moments),
            pivot: self.pivot,
        };
        merged.above_zero_if(later.moments.mean != self.moments.mean)
    }
}

// SAFETY: it keeps all its words.
unsafe impl Merge for Spread {
    /// A [`Pivoted`]; or the sum of the squares of integers, from its lowest word up.
    type Partial = [u64; 4];
    type Word = u64;

    #[inline(always)]
    fn merge(&self, earlier: [u64; 4], later: [u64; 4]) -> [u64; 4] {
        if self.0.are_terms() {
            Self::of(Self::moments(earlier).merge(Self::moments(later)))
        } else if self.0.element.is_float() {
            bytemuck::cast(bytemuck::cast::<_, Pivoted>(earlier).merge(bytemuck::cast(later)))
        } else {
            add_squares(earlier, later)
        }
    }
}

impl Spread {
    #[inline(always)]
    pub fn of(moments: Moments) -> [u64; 4] {
        bytemuck::cast(Pivoted {
            moments,
            pivot: 0.0,
        })
    }

    /// Of floats.
    #[inline(always)]
    pub fn moments(partial: [u64; 4]) -> Moments {
        bytemuck::cast::<_, Pivoted>(partial).moments
    }
}

impl Reduce for Spread {
    const STAGES: u32 = Stage::FAST;

    type Held<L: Lanes> = Moments<L::Doubles>;

    #[inline(always)]
    fn start<L: Lanes>(&self) -> Self::Held<L> {
        Moments::zeroed()
    }

    /// Two passes over the batch's registers. A value that is not finite makes its deviation NaN.
    #[inline(always)]
    fn add<const STAGE: u32, L: Lanes, V: Onto<L>>(
        &self,
        held: &mut Self::Held<L>,
        batch: Values<V, impl Places<V>>,
    ) {
        let ones = or_else(batch.kept, V::constant(1.0), 0.0).widen();
        let values = or_else(batch.kept, batch.values[0], 0.0).widen();
        let (count, mut mean) = (V::wide_sums(ones), V::wide_sums(values));
        let mut squared_deviations = mean * Vector::constant(0.0);
        if const { !L::ARE_APART } {
            mean = mean / count.greater(Vector::constant(1.0));
            let deviations = values - V::from_doubles(mean) * ones;
            squared_deviations = V::wide_sums(deviations * deviations);
        }
        *held = held.merge(Moments {
            count,
            mean,
            squared_deviations,
        });
    }

    #[inline(always)]
    fn of_lane<L: Lanes>(
        &self,
        held: &Self::Held<L>,
        lane: usize,
        _: impl Fn(L::Scalar) -> u64,
    ) -> [u64; 4] {
        Self::of(Moments {
            count: held.count.lanes()[lane],
            mean: held.mean.lanes()[lane],
            squared_deviations: held.squared_deviations.lanes()[lane],
        })
    }
}

impl ReduceCells for Spread {
    /// Of floats: the pivot, the sums of the differences from it and of their squares, and every bit that a
    /// difference had. Of integers, the digits of the sum of their squares.
    type Runs<T: Cell, const N: usize> = [[T::Word; N]; 4];

    fn also_needs(_: Output, element: ElementType, rows: u64) -> Statistics {
        if element.is_float() {
            return Statistics::SPREAD.first_words(4);
        }
        let squares = Statistics::SPREAD.first_words(words_for(16 * element.bytes(), rows));
        squares.and(Sum::also_needs(Output::Sum, element, rows))
    }

    #[inline(always)]
    fn fillers<T: Cell>(&self) -> u32 {
        if T::IS_FLOAT {
            Filler::FIRST
        } else {
            Filler::ZERO
        }
    }

    #[inline(always)]
    fn start_run<T: Cell, const N: usize>(
        &self,
        [a, b, c, d]: &mut Self::Runs<T, N>,
        lane: usize,
        (first, _): (T::Value, u32),
    ) {
        a[lane] = T::word(if T::IS_FLOAT {
            first.float().to_bits()
        } else {
            0
        });
        [b[lane], c[lane], d[lane]] = Zeroable::zeroed();
    }

    #[inline(always)]
    fn add_cells<T: Cell, const N: usize, const STEPS: usize>(
        &self,
        [a, b, c, d]: &mut Self::Runs<T, N>,
        cells: &impl Stretches<T, STEPS>,
    ) {
        cells.each(
            self.fillers::<T>(),
            #[inline(always)]
            |stretch| {
                // Spelled out, as `array::from_fn` is inlined too late, and no loop is then vectorised.
                let lane = stretch.lane;
                let mut run = [a[lane], b[lane], c[lane], d[lane]];
                let pivot = f64::from_bits(run[0].into());
                let filler = T::value_of(match (T::IS_FLOAT, size_of::<T>()) {
                    (true, 4) => (pivot as f32).to_bits().into(),
                    (true, _) => pivot.to_bits(),
                    (false, _) => 0,
                });
                for step in 0..STEPS {
                    let value = stretch.value_or(step, filler);
                    if T::IS_FLOAT {
                        add_difference::<T>(&mut run, value.float() - pivot);
                    } else {
                        add_square::<T>(&mut run, value.bits());
                    }
                }
                [a[lane], b[lane], c[lane], d[lane]] = run;
            },
        );
    }

    #[inline(always)]
    fn of_run<T: Cell, const N: usize>(
        &self,
        [a, b, c, d]: &Self::Runs<T, N>,
        lane: usize,
        count: u32,
        _: impl Fn(u32) -> u64,
    ) -> [u64; 4] {
        let run: [u64; 4] = [
            a[lane].into(),
            b[lane].into(),
            c[lane].into(),
            d[lane].into(),
        ];
        if !T::IS_FLOAT {
            let (low, high) = (carried(run[0], run[1]), carried(run[2], run[3]));
            return add_squares([low[0], low[1], 0, 0], [0, high[0], high[1], 0]);
        }
        // As the pivot is among the values, the subtraction loses at most a factor of `count + 1`.
        let [pivot, differences, squares, any_bits]: [f64; 4] = bytemuck::cast(run);
        let (count, mean) = (count.into(), differences / f64::from(count));
        let moments = Moments {
            count,
            mean,
            squared_deviations: Vector::mul_add(-differences, mean, squares).greater(0.0),
        };
        bytemuck::cast(Pivoted { moments, pivot }.above_zero_if(any_bits != 0.0))
    }
}

#[inline(always)]
fn add_difference<T: Cell>(
    [_, differences, squares, any_bits]: &mut [T::Word; 4],
    difference: f64,
) {
    // Not fused, which a processor without the instruction could not afford.
    T::add_float(differences, difference);
    T::add_float(squares, difference * difference);
    if T::CAN_LEAVE_RANGE {
        // These bits show a difference whose square underflows.
        *any_bits = T::word(difference.to_bits() | (*any_bits).into());
    }
}

#[inline(always)]
fn add_square<T: Cell>([a, b, c, d]: &mut [T::Word; 4], value: u64) {
    // Nothing wraps, but a check for that would keep the loop from being vectorised.
    let times = |a: u64, b: u64| u64::from(a as u32).wrapping_mul(u64::from(b as u32));
    if size_of::<T>() <= 2 {
        return T::add_digit(a, times(value, value));
    }
    let [low, high] = digits(value);
    let (lows, mixed, highs) = (
        digits(times(low, low)),
        digits(times(low, high)),
        digits(times(high, high)),
    );
    T::add_digit(a, lows[0]);
    T::add_digit(b, lows[1].wrapping_add(mixed[0] << 1));
    T::add_digit(c, highs[0].wrapping_add(mixed[1] << 1));
    T::add_digit(d, highs[1]);
}

impl Entry {
    #[inline(always)]
    pub(super) fn var(&self) -> Option<u64> {
        Some(real(self.variance_in_units()?, 2.0 * self.units.spread))
    }

    #[inline(always)]
    pub(super) fn std(&self) -> Option<u64> {
        let deviation = Vector::sqrt(self.variance_in_units()?);
        Some(real(deviation, self.units.spread))
    }

    #[inline(always)]
    fn variance_in_units(&self) -> Option<f64> {
        let (summary, count) = (&self.summary, self.summary.count);
        let freedom = count.checked_sub(self.ddof).filter(|&it| it > 0)? as f64;
        Some(match self.of.element.is_float() {
            true => Spread::moments(summary.spread).squared_deviations / freedom,
            false => integer_spread(summary.sum, summary.spread, count) / (count as f64 * freedom),
        })
    }
}

/// Sums of squares have three words.
#[inline(always)]
fn add_squares(a: [u64; 4], b: [u64; 4]) -> [u64; 4] {
    let (low, carry) = joined([a[0], a[1]]).overflowing_add(joined([b[0], b[1]]));
    let [first, second] = words(low);
    [first, second, a[2] + b[2] + u64::from(carry), 0]
}

/// The count times the squares, less the square of the sum: exact, so nothing cancels.
#[inline(always)]
fn integer_spread(sum: [u64; 2], squares: [u64; 4], count: u64) -> f64 {
    let minuend = product(squares, [count, 0]);
    let subtrahend = product([sum[0], sum[1], 0, 0], sum);
    let (mut difference, mut borrow) = (0.0, false);
    crate::each_below!(word < 4_usize => {
        let digit;
        (digit, borrow) = minuend[word].borrowing_sub(subtrahend[word], borrow);
        difference += digit as f64 * power_of_two(64 * word as i32);
    });
    difference
}

/// A product that fits in four words.
#[inline(always)]
fn product(long: [u64; 4], short: [u64; 2]) -> [u64; 4] {
    let mut product = [0; 4];
    for shift in 0..2 {
        let mut carry = 0;
        for word in shift..4 {
            (product[word], carry) =
                long[word - shift].carrying_mul_add(short[shift], carry, product[word]);
        }
    }
    product
}
