//! The options that say what to make of a job's values.

use std::fmt;

use clap::{Args, ValueEnum};
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, Std, Sum, Var};

#[derive(Args)]
#[group(skip)]
pub struct Reducing {
    /// What to make of the values, all in one pass
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "sum",
        ignore_case = true
    )]
    reduce: Vec<Reduction>,

    /// var and std divide by the number of values less this
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub ddof: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Reduction {
    Count,
    Sum,
    Mean,
    Var,
    Std,
    Min,
    Max,
    Argmin,
    Argmax,
}

impl Reduction {
    /// Whether it says where a value is.
    pub fn is_a_place(self) -> bool {
        matches!(self, Self::Argmin | Self::Argmax)
    }
}

impl fmt::Display for Reduction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}

/// The library's reductions, in the order of [`Reduction`].
pub type Chosen = (
    Option<Count>,
    Option<Sum>,
    Option<Mean>,
    Option<Var>,
    Option<Std>,
    Option<Min>,
    Option<Max>,
    Option<ArgMin>,
    Option<ArgMax>,
);

/// What [`Chosen`] gives for terms of the type `T`, each at a place `P`.
pub type Reduced<T, P> = (
    Option<u64>,
    Option<f64>,
    Option<Option<f64>>,
    Option<Option<f64>>,
    Option<Option<f64>>,
    Option<Option<T>>,
    Option<Option<T>>,
    Option<Option<P>>,
    Option<Option<P>>,
);

/// A number of terms, and their reductions.
pub type Counted<T, P = (usize, usize)> = (u64, Reduced<T, P>);

/// A sum, a mean, a deviation and the extremes of so many terms, with 1 for each that is absent or has no terms.
pub fn numbers<T: Into<f64> + Copy, P>((count, reduced): &Counted<T, P>) -> [f64; 5] {
    let (_, sum, mean, var, std, min, max, ..) = reduced;
    let deviation = std.flatten().or(var.flatten().map(f64::sqrt));
    let [min, max] = [min, max].map(|extreme| extreme.flatten().map(Into::into));
    [*sum, mean.flatten(), deviation, min, max]
        .map(|number| number.filter(|_| *count > 0).unwrap_or(1.0))
}

impl Reducing {
    /// Always, unless the job has taken away the default.
    pub fn is_wanted(&self) -> bool {
        !self.reduce.is_empty()
    }

    /// In the order asked for, each once.
    pub fn list(&self) -> Vec<Reduction> {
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

/// Every choice has one type, so that a job is compiled once for all.
pub fn choose(reductions: &[Reduction]) -> Chosen {
    let wanted = |reduction| reductions.contains(&reduction);
    (
        wanted(Reduction::Count).then_some(Count),
        wanted(Reduction::Sum).then_some(Sum),
        wanted(Reduction::Mean).then_some(Mean),
        wanted(Reduction::Var).then_some(Var),
        wanted(Reduction::Std).then_some(Std),
        wanted(Reduction::Min).then_some(Min),
        wanted(Reduction::Max).then_some(Max),
        wanted(Reduction::Argmin).then_some(ArgMin),
        wanted(Reduction::Argmax).then_some(ArgMax),
    )
}

/// The reductions that find the term to blame for a total that is not finite.
pub fn extremes() -> Chosen {
    choose(&[
        Reduction::Min,
        Reduction::Max,
        Reduction::Argmin,
        Reduction::Argmax,
    ])
}
