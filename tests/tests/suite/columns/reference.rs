//! Plain loops that say what each statistic should be, and the library's results in the same form.

use std::fmt::Debug;

use equipment::assert_within;
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, Std, Sum, Var};
use tuplewise::{Columns, ColumnsByKey, Element};

/// The documented error of a sum of floats, relative to the sum of their magnitudes.
const SUM_TOLERANCE: f64 = 1e-13;
/// The documented relative errors of a variance.
const FLOAT_VARIANCE_TOLERANCE: f64 = 1e-10;
const INTEGER_TOLERANCE: f64 = 1e-15;

/// A value of any type. Floats are equal only if their bits are.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            _ => false,
        }
    }
}

impl Number {
    pub fn float(self) -> f64 {
        self.less(Self::Integer(0))
    }

    /// The difference, rounded once.
    fn less(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => (a - b) as f64,
            (Self::Float(a), _) => a - other.as_given(),
            (_, Self::Float(b)) => self.as_given() - b,
        }
    }

    fn as_given(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

pub trait Value: Element + Default {
    /// Often an end of the type's range, or equal to another.
    fn random(random: &mut Rng) -> Self;
    fn number(self) -> Number;
    fn sum_number(sum: Self::Sum) -> Number;
}

macro_rules! values {
    ($variant:ident: $($type:ident),* => |$random:ident| $value:expr) => {$(
        impl Value for $type {
            fn random($random: &mut Rng) -> Self {
                $value
            }

            fn number(self) -> Number {
                Number::$variant(self.into())
            }

            fn sum_number(sum: Self::Sum) -> Number {
                Number::$variant(sum)
            }
        }
    )*};
}

values!(Integer: u8, i8, u16, i16, u32, i32, u64, i64 => |random| match random.u32(..1000) {
    0 => Self::MIN,
    1 => Self::MAX,
    _ => random.u128(..) as Self,
});
values!(Integer: bool => |random| random.bool());
values!(Float: f32, f64 => |random| match random.u32(..1000) {
    0 => -70.0,
    1 => 70.0,
    _ => ((random.f64() - 0.4) * 100_f64.powf(random.f64())) as Self,
});

/// The statistics of one column. Those that were not asked for are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    pub count: u64,
    pub sum: Option<Number>,
    pub mean: Option<Number>,
    pub var: Option<Number>,
    pub std: Option<Number>,
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub argmin: Option<usize>,
    pub argmax: Option<usize>,
}

/// A bit for each of the fields of [`Statistics`] after the count.
#[derive(Clone, Copy, Debug)]
pub struct Asked(pub u8);

impl Asked {
    pub const ALL: Self = Self(u8::MAX);
    pub const WITHOUT_ROWS: Self = Self(u8::MAX >> 2);

    pub fn one<R>(self, bit: u8, reduction: R) -> Option<R> {
        (self.0 & 1 << bit != 0).then_some(reduction)
    }

    /// What it leaves of some statistics.
    pub fn of(self, all: Statistics) -> Statistics {
        Statistics {
            count: all.count,
            sum: self.one(0, all.sum).flatten(),
            mean: self.one(1, all.mean).flatten(),
            var: self.one(2, all.var).flatten(),
            std: self.one(3, all.std).flatten(),
            min: self.one(4, all.min).flatten(),
            max: self.one(5, all.max).flatten(),
            argmin: self.one(6, all.argmin).flatten(),
            argmax: self.one(7, all.argmax).flatten(),
        }
    }
}

/// The reductions that are asked for.
macro_rules! reductions {
    ($asked:expr) => {{
        let it = $asked;
        let moments = (
            it.one(0, Sum),
            it.one(1, Mean),
            it.one(2, Var),
            it.one(3, Std),
        );
        let extremes = (
            it.one(4, Min),
            it.one(5, Max),
            it.one(6, ArgMin),
            it.one(7, ArgMax),
        );
        (Count, moments, extremes)
    }};
}

/// The statistics at one place in the results of [`reductions`].
macro_rules! statistics {
    ($results:expr, $($index:tt)*) => {{
        let (count, (sum, mean, var, std), (min, max, argmin, argmax)) = &$results;
        Statistics {
            count: count $($index)*,
            sum: sum.as_ref().map(|it| T::sum_number(it $($index)*)),
            mean: mean.as_ref().and_then(|it| it $($index)*).map(Number::Float),
            var: var.as_ref().and_then(|it| it $($index)*).map(Number::Float),
            std: std.as_ref().and_then(|it| it $($index)*).map(Number::Float),
            min: min.as_ref().and_then(|it| it $($index)*).map(T::number),
            max: max.as_ref().and_then(|it| it $($index)*).map(T::number),
            argmin: argmin.as_ref().and_then(|it| it $($index)*),
            argmax: argmax.as_ref().and_then(|it| it $($index)*),
        }
    }};
}

/// What the library gives for each column.
pub fn reduce<T: Value>(job: Columns<T>, asked: Asked) -> tuplewise::Result<Vec<Statistics>> {
    let results = job.reduce(reductions!(asked))?;
    let columns = 0..results.0.len();
    Ok(columns
        .map(|column| statistics!(results, [column]))
        .collect())
}

/// The keys that the library gives, and each group's columns.
pub fn reduce_by_key<T: Value>(
    job: ColumnsByKey<T, u32>,
    asked: Asked,
) -> (Vec<u32>, Vec<Vec<Statistics>>) {
    let found = job.reduce(reductions!(asked)).unwrap();
    let of_group = |group: usize| {
        let columns = 0..found.values.0.len();
        columns
            .map(|column| statistics!(found.values, [column][group]))
            .collect()
    };
    let groups = (0..found.count).map(of_group).collect();
    (found.keys.into_vec().unwrap(), groups)
}

impl Statistics {
    /// Panics unless they are all the statistics of these rows and values, with a `ddof` of 1.
    #[track_caller]
    pub fn check(&self, values: &[(usize, Number)], what: &dyn Debug) {
        let count = values.len() as f64;
        assert_eq!(self.count, values.len() as u64, "{what:?}");
        let (least, greatest) = (extreme(values, -1.0), extreme(values, 1.0));
        assert_eq!(self.argmin.zip(self.min), least, "least of {what:?}");
        assert_eq!(self.argmax.zip(self.max), greatest, "greatest of {what:?}");

        let floats = || values.iter().map(|(_, value)| value.float());
        let (sum, allowed, tolerance) = match self.sum.expect("a sum") {
            Number::Integer(got) => {
                let integers = values.iter().map(|(_, value)| match value {
                    Number::Integer(value) => value,
                    Number::Float(_) => panic!("floats have no integer sum"),
                });
                assert_eq!(got, integers.sum(), "sum of {what:?}");
                let sum = got as f64;
                (sum, INTEGER_TOLERANCE * sum.abs(), INTEGER_TOLERANCE)
            }
            Number::Float(got) => {
                let allowed = SUM_TOLERANCE * floats().map(f64::abs).sum::<f64>();
                let sum = equipment::sum(floats());
                assert_within(got, sum, allowed, ("sum", what));
                (sum, allowed, FLOAT_VARIANCE_TOLERANCE)
            }
        };
        assert_eq!(self.mean.is_some(), count > 0.0, "{what:?}");
        if let Some(mean) = self.mean {
            assert_within(mean.float(), sum / count, allowed / count, ("mean", what));
            let (mean, [least, greatest]) = (
                mean.float(),
                [self.min, self.max].map(|it| it.unwrap().float()),
            );
            assert!(
                mean.is_nan() || (least..=greatest).contains(&mean),
                "mean {mean:e} of {what:?}"
            );
        }
        assert_eq!(
            (self.var.is_some(), self.std.is_some()),
            (count > 1.0, count > 1.0)
        );
        if let Some((var, std)) = self.var.zip(self.std) {
            let expected = squared_deviations(values) / (count - 1.0);
            // The reference has rounded too.
            let allowed = (tolerance + 4.0 * f64::EPSILON) * expected;
            assert_within(var.float(), expected, allowed, ("variance", what));
            assert_within(std.float(), var.float().sqrt(), 0.0, ("deviation", what));
        }
    }
}

/// The first NaN, or else the first value that no other exceeds in this direction.
fn extreme(values: &[(usize, Number)], direction: f64) -> Option<(usize, Number)> {
    if let Some(&(row, _)) = values.iter().find(|(_, value)| value.float().is_nan()) {
        return Some((row, Number::Float(f64::NAN)));
    }
    let mut best = *values.first()?;
    for &(row, value) in values {
        if direction * value.less(best.1) > 0.0 {
            best = (row, value);
        }
    }
    Some(match best {
        (row, Number::Float(value)) => (row, Number::Float(value + 0.0)),
        _ => best,
    })
}

/// In two passes, about the middle value.
fn squared_deviations(values: &[(usize, Number)]) -> f64 {
    let mut sorted: Vec<Number> = values.iter().map(|&(_, value)| value).collect();
    let by_size = |a: &Number, b: &Number| a.float().total_cmp(&b.float());
    let (_, &mut middle, _) = sorted.select_nth_unstable_by(values.len() / 2, by_size);
    let shifted = || values.iter().map(|(_, value)| value.less(middle));
    let mean = equipment::sum(shifted()) / values.len() as f64;
    equipment::sum(shifted().map(|value| (value - mean) * (value - mean)))
}
