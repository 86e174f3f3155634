//! The options that say what to make of a job's values.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tuplewise::reductions::{Answer, Statistic};

#[derive(Args)]
#[group(skip)]
pub struct Reducing {
    /// What to make of the values, all in one pass
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "sum",
        ignore_case = true,
        value_parser = PossibleValuesParser::new(Statistic::ALL.iter().map(|it| it.name())).try_map(|name| name.parse::<Statistic>())
    )]
    reduce: Vec<Statistic>,

    /// var and std divide by the number of values less this
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub ddof: u64,
}

/// The reductions that are wanted, each at its own number. Every choice has one type, so that a job is compiled
/// once for all.
pub type Chosen = [Option<Statistic>; Statistic::ALL.len()];

/// What one reduction gives for terms of the type `T`, each at a place `P`.
pub type OfTerms<T, P> = Answer<u64, f64, Option<f64>, Option<T>, Option<P>>;

/// What [`Chosen`] gives.
pub type Reduced<T, P> = [Option<OfTerms<T, P>>; Statistic::ALL.len()];

/// A number of terms, and their reductions.
pub type Counted<T, P = (usize, usize)> = (u64, Reduced<T, P>);

/// For each reduction a number that grows as the terms do, or 1 if it is absent, has no terms or is no such number.
pub fn numbers<T: Into<f64> + Copy, P: Copy>(
    (count, reduced): &Counted<T, P>,
) -> [f64; Statistic::ALL.len()] {
    let mut numbers = reduced.map(|answer| match answer.filter(|_| *count > 0) {
        Some(Answer::Sum(number) | Answer::Real(Some(number))) => number,
        Some(Answer::Value(Some(term))) => term.into(),
        _ => 1.0,
    });
    let variance = &mut numbers[Statistic::Var as usize];
    *variance = variance.sqrt();
    numbers
}

impl Reducing {
    /// Always, unless the job has taken away the default.
    pub fn is_wanted(&self) -> bool {
        !self.reduce.is_empty()
    }

    /// In the order asked for, each once.
    pub fn list(&self) -> Vec<Statistic> {
        let mut list = Vec::new();
        for reduction in &self.reduce {
            list.extend((!list.contains(reduction)).then_some(reduction));
        }
        list
    }

    pub fn chosen(&self) -> Chosen {
        choose(&self.reduce)
    }
}

pub fn choose(reductions: &[Statistic]) -> Chosen {
    std::array::from_fn(|number| Some(Statistic::ALL[number]).filter(|it| reductions.contains(it)))
}

/// The reductions that find the term to blame for a total that is not finite.
pub fn extremes() -> Chosen {
    choose(&[
        Statistic::Min,
        Statistic::Max,
        Statistic::ArgMin,
        Statistic::ArgMax,
    ])
}
