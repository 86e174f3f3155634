//! A table's columns as a formula knows them, before any of its rows is read.

use std::ops::Range;

use super::Words;
use super::select::{Choices, list};

/// The columns of a table.
#[derive(Debug)]
pub struct Outline {
    /// How many there are, selected or not.
    pub width: usize,
    /// A name for each.
    pub names: Option<Words>,
    pub(super) selected: Vec<Range<usize>>,
}

impl Outline {
    /// That of a table whose columns are all selected.
    pub fn whole(width: usize, names: Option<Words>) -> Self {
        Self {
            width,
            names,
            selected: std::iter::once(0..width).collect(),
        }
    }

    /// The selected columns, in their order.
    pub fn selected(&self) -> impl Iterator<Item = usize> {
        self.selected.iter().cloned().flatten()
    }

    /// The columns with exactly this name, or else with it in any letter case, or else column N for `cN`.
    pub fn matching(&self, name: &str) -> Vec<usize> {
        let choices = Choices {
            names: self.names.as_ref(),
            ..Choices::numbered(self.width)
        };
        let mut columns = choices.named(name);
        if columns.is_empty() {
            columns.extend(Self::number_in(name).filter(|&column| column < self.width));
        }
        columns
    }

    /// The N of `cN`.
    pub fn number_in(name: &str) -> Option<usize> {
        name.strip_prefix('c')?.parse().ok()
    }

    /// What a formula can call each column of a header: its name, or `cN` if that is no identifier.
    pub fn identifiers(&self) -> impl Iterator<Item = String> {
        let is_identifier = |name: &&str| {
            name.starts_with(|sign: char| sign.is_alphabetic() || sign == '_')
                && name
                    .chars()
                    .all(|sign| sign.is_alphanumeric() || sign == '_')
        };
        let names = self.names.iter().flat_map(Words::iter).enumerate();
        names.map(move |(column, name)| {
            let name = str::from_utf8(name).ok().filter(is_identifier);
            name.map_or_else(|| format!("c{column}"), String::from)
        })
    }

    /// The first few names, for a message.
    pub fn shown_names(&self) -> Option<String> {
        self.names.as_ref().map(list)
    }
}
