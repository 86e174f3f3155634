//! The options that give a product a filter and a term, and the axes that those read.

use clap::Args;
use tuplewise::Formula;
use tuplewise::io::{Outline, quoted};

use super::axis::Axis;
use crate::failure::{Failure, Result, note};
use crate::formula;
use crate::parameters::{Parameters, parse_setting};
use crate::reducing::Reducing;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Formulas")]
#[command(mut_arg("reduce", |reduce| reduce.default_value(None).group("goal").requires("term")))]
#[command(mut_arg("ddof", |ddof| ddof.requires("reduce").conflicts_with_all(["count", "smallest", "largest"])))]
pub struct Options {
    /// Keep only the rows for which this is true. It calls axes by their names, or c0, c1, ...
    #[arg(long = "where", value_name = "FORMULA", allow_hyphen_values = true)]
    filter: Option<String>,

    /// A function of each row, to reduce, to rank the rows by, or to add as the column "value"
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    #[arg(conflicts_with = "count")]
    term: Option<String>,

    /// A parameter of the formulas
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    set: Vec<(String, f64)>,

    #[command(flatten)]
    pub reducing: Reducing,

    /// Only the K rows with the least terms, best first
    #[arg(long, value_name = "K", group = "goal", requires = "term")]
    pub smallest: Option<usize>,

    /// Only the K rows with the greatest terms, best first
    #[arg(long, value_name = "K", group = "goal", requires = "term")]
    pub largest: Option<usize>,
}

pub struct Formulas<'a> {
    pub filter: Option<Formula>,
    pub term: Option<Formula>,
    pub parameters: Parameters<'a>,
}

impl Options {
    /// `None` if there is no formula.
    pub fn parse(&self) -> Result<Option<Formulas<'_>>> {
        let mut parameters = Parameters::new(&self.set)?;
        let mut parse = |text: &Option<String>| {
            let text = text.as_deref();
            text.map(|text| formula::parse(text, &mut parameters))
                .transpose()
        };
        let (filter, term) = (parse(&self.filter)?, parse(&self.term)?);
        if filter.is_none() && term.is_none() {
            return match self.set.first() {
                Some((name, _)) => Err(Failure::Usage(format!(
                    "--set gives {name:?}, but there is no --where or --term to use it"
                ))),
                None => Ok(None),
            };
        }
        Ok(Some(Formulas {
            filter,
            term,
            parameters,
        }))
    }

    pub fn is_ranking(&self) -> bool {
        self.smallest.or(self.largest).is_some()
    }

    /// Whether the result is rows that end in their terms.
    pub fn adds_a_column(&self) -> bool {
        self.term.is_some() && !self.reducing.is_wanted()
    }
}

impl Formulas<'_> {
    /// Gives the formulas the names of the product's columns.
    pub fn name_columns(&mut self, columns: &Outline) {
        for formula in [&mut self.filter, &mut self.term] {
            *formula = formula
                .take()
                .map(|formula| formula.columns(columns.identifiers()));
        }
    }

    fn iter(&self) -> impl Iterator<Item = &Formula> {
        self.filter.iter().chain(&self.term)
    }

    /// The place among the axes of each name that is not a parameter.
    fn axes_named<'n>(
        &self,
        names: impl Iterator<Item = &'n str>,
        axes: &[Axis],
        columns: &Outline,
    ) -> impl Iterator<Item = usize> {
        let variables = names.filter(|name| !self.parameters.has(name));
        let columns = variables.flat_map(|name| columns.matching(name));
        columns.map(|column| column % axes.len())
    }

    /// For each axis, whether a formula reads any copy of it. Fails if that is one of words.
    pub fn read_axes(&self, axes: &[Axis], columns: &Outline) -> Result<Vec<bool>> {
        let mut is_read = vec![false; axes.len()];
        let names = self.iter().flat_map(Formula::names);
        for place in self.axes_named(names, axes, columns) {
            let axis = &axes[place];
            if let Some(word) = axis.telling_word() {
                return Err(Failure::Usage(format!(
                    "{axis}: {} is a word, and a formula takes only numbers",
                    quoted(word)
                )));
            }
            is_read[place] = true;
        }
        Ok(is_read)
    }

    pub fn mention_rounding(&self, axes: &[Axis], columns: &Outline) {
        let names = self.iter().flat_map(Formula::names_in_equalities);
        let mut compared = self
            .axes_named(names, axes, columns)
            .map(|place| &axes[place]);
        let rounded = compared.find_map(|axis| {
            let mut numbers = axis.telling_numbers();
            Some((axis, numbers.find(|number| number.is_rounded_in_binary())?))
        });
        if let Some((axis, number)) = rounded {
            note(format_args!(
                "{axis}: binary cannot hold {number} exactly, so == and != can go wrong by a \
                 rounding error; near(a, b) allows for that"
            ));
        }
    }
}
