//! The options that give a product a filter and a term, and the axes that those read.

use clap::Args;
use tuplewise::Formula;
use tuplewise::internal::{Parameters, WordList};
use tuplewise_files::Outline;

use super::axis::{Axis, Values};
use crate::failure::{Failure, Result};
use crate::formula::words::spelled;
use crate::parameters::{parameters, parse_setting};
use crate::reducing::Reducing;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Formulas")]
#[command(mut_arg("reduce", |reduce| reduce.default_value(None).group("goal").requires("term")))]
#[command(mut_arg("ddof", |ddof| ddof.requires("reduce").conflicts_with_all(["count", "smallest", "largest"])))]
pub struct Options {
    /// Keep only the rows for which this is true. It calls axes by their names, or c0, c1, ...,
    /// takes words in quotes, and has the functions that `pairs --help` lists
    #[arg(long = "where", value_name = "FORMULA", allow_hyphen_values = true)]
    filter: Option<String>,

    /// A function of each row, to reduce, to rank the rows by, or to add as the column "value"
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    #[arg(conflicts_with = "count")]
    term: Option<String>,

    /// A parameter of the formulas
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_typed_setting)]
    set: Vec<((String, f64), String)>,

    #[command(flatten)]
    pub reducing: Reducing,

    /// Only the K rows with the least terms, best first
    #[arg(long, value_name = "K", group = "goal", requires = "term")]
    pub smallest: Option<usize>,

    /// Only the K rows with the greatest terms, best first
    #[arg(long, value_name = "K", group = "goal", requires = "term")]
    pub largest: Option<usize>,
}

/// With the value's text, which an exact condition takes in place of the float.
fn parse_typed_setting(text: &str) -> std::result::Result<((String, f64), String), &'static str> {
    let value = text.split_once('=').unwrap_or_default().1;
    Ok((parse_setting(text)?, value.trim().into()))
}

pub struct Formulas<'a> {
    pub filter: Option<Formula>,
    pub term: Option<Formula>,
    pub parameters: Parameters<'a>,
    /// For each axis, its words if a formula reads them.
    pub words: Vec<Option<WordList>>,
}

impl Options {
    pub fn settings(&self) -> Vec<(String, f64)> {
        self.set
            .iter()
            .map(|(setting, _)| setting.clone())
            .collect()
    }

    /// With its own [`Options::settings`]. `None` if there is no formula.
    pub fn parse<'a>(&self, settings: &'a [(String, f64)]) -> Result<Option<Formulas<'a>>> {
        let mut parameters = parameters(settings)?;
        let mut parse = |text: &Option<String>| {
            let text = text.as_deref();
            text.map(|text| parameters.formula(text)).transpose()
        };
        let (filter, term) = (parse(&self.filter)?, parse(&self.term)?);
        if filter.is_none() && term.is_none() {
            return match settings.first() {
                Some((name, _)) => Err(Failure::Usage(format!(
                    "--set gives {name:?}, but there is no --where or --term to use it"
                ))),
                None => Ok(None),
            };
        }
        let as_typed = |filter: Formula| {
            let settings = self.set.iter();
            settings.fold(filter, |filter, ((name, _), text)| {
                filter.set_as_typed(name, text)
            })
        };
        Ok(Some(Formulas {
            filter: filter.map(as_typed),
            term,
            parameters,
            words: Vec::new(),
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
    /// Gives the formulas the names of the product's columns, and the words of the axes that they read.
    pub fn name_columns(&mut self, axes: &[Axis], columns: &Outline) {
        let read = axes.iter().zip(self.read_axes(axes, columns));
        self.words = WordList::together(read.map(|(axis, is_read)| match &axis.values {
            Values::Words(words) if is_read.contains(&true) => Some(spelled(words)),
            _ => None,
        }));
        for formula in [&mut self.filter, &mut self.term] {
            *formula = (formula.take()).map(|formula| {
                formula
                    .columns(columns.identifiers())
                    .word_lists(&self.words)
            });
        }
    }

    /// For each axis, whether the filter and whether the term reads any copy of it.
    pub fn read_axes(&self, axes: &[Axis], columns: &Outline) -> Vec<[bool; 2]> {
        let mut is_read = vec![[false; 2]; axes.len()];
        for (reader, formula) in [&self.filter, &self.term].into_iter().enumerate() {
            let names = formula.iter().flat_map(Formula::names);
            let variables = names.filter(|name| !self.parameters.has(name));
            for column in variables.flat_map(|name| columns.matching(name)) {
                is_read[column % axes.len()][reader] = true;
            }
        }
        is_read
    }
}
