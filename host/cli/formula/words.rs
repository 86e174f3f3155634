//! The columns of words that a pair formula names, which reach the job as codes.

use std::borrow::Cow;

use tuplewise::Formula;
use tuplewise::internal::{WordList, split_side};
use tuplewise_files::{FileFloat, Words, quoted};

use super::NamedColumn;
use crate::set::Set;

/// Each as a formula would spell it. One that is not UTF-8 is taken for Latin-1.
pub fn spelled(words: &Words) -> impl Iterator<Item = Cow<'_, str>> {
    words.iter().map(|word| match str::from_utf8(word) {
        Ok(word) => word.into(),
        Err(_) => word.iter().copied().map(char::from).collect(),
    })
}

/// Puts codes in place of the values of the `mentions` that hold words, and tells the formulas.
pub fn number_words<T: FileFloat>(
    formulas: &[Formula],
    mentions: &[&str],
    sets: &mut [&mut Set<T>],
) -> Vec<Formula> {
    let compared = || formulas.iter().flat_map(Formula::compared);
    let quotes_of = |name: &str| {
        let is_it = |variable| split_side(variable).is_some_and(|(stem, _)| stem == name);
        let compared = compared().filter(|&(variable, _)| is_it(variable));
        Vec::from_iter(compared.filter_map(|(_, word)| word))
    };
    // A file need not have every word that a formula knows, so those start the vocabulary.
    let quotes = Words::from_iter(compared().filter_map(|(_, word)| word));
    let (mut names, mut columns, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for (mention, &name) in mentions.iter().enumerate() {
        let (first, quotes) = (columns.len(), quotes_of(name));
        let mut is_of_words = false;
        for (side, set) in sets.iter_mut().enumerate() {
            let Some(column) = &mut set.named[mention] else {
                continue;
            };
            let cells = column.cells.take();
            is_of_words |= column.is_of_words;
            if !column.is_of_words
                && let Some(word) = cells.as_ref().and_then(Words::first_word)
                && cells.as_ref().is_some_and(Words::has_numbers)
            {
                let (file, word) = (&set.name, quoted(word));
                notes.push(format!(
                    "{file}: took all of {name} as words, as {word} is not a number"
                ));
            }
            columns.push((side, mention, cells));
        }
        let all = || columns[first..].iter().map(|(.., cells)| cells.as_ref());
        let has_no_number = all().all(|cells| cells.is_some_and(|cells| !cells.has_numbers()));
        if !is_of_words
            && all().flatten().all(|cells| cells.first_word().is_none())
            && (quotes.is_empty() || !has_no_number)
        {
            columns.truncate(first);
            continue;
        }
        names.push(name);
        // One file's words can all look like numbers.
        for (side, _, cells) in &mut columns[first..] {
            let values = sets[*side].named[mention].iter().flat_map(|it| &it.values);
            cells.get_or_insert_with(|| values.map(|value| value.to_text()).collect());
        }
        let cells = || {
            columns[first..]
                .iter()
                .flat_map(|(.., cells)| cells)
                .flat_map(spelled)
        };
        for word in quotes {
            // A timestamp has its time of day, even at midnight.
            let like = cells().find(|cell| {
                cell.eq_ignore_ascii_case(word)
                    || cell
                        .strip_prefix(word)
                        .is_some_and(|rest| rest.starts_with(' '))
            });
            let like = like
                .map(|like| format!("; some have {like:?}"))
                .unwrap_or_default();
            let note = format!("no row's {name} is {word:?}{like}");
            if cells().all(|cell| cell != word) && !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    sets[0].contents.notes.extend(notes);

    let lists = columns.iter().map(|(.., cells)| cells.as_ref());
    let lists = WordList::together(
        [Some(&quotes)]
            .into_iter()
            .chain(lists)
            .map(|it| it.map(spelled)),
    );
    for (&(side, mention, _), list) in columns.iter().zip(lists[1..].iter().flatten()) {
        let codes = list.codes().iter().map(|&code| T::rounded(code.into()));
        sets[side].named[mention] = Some(NamedColumn {
            values: codes.collect(),
            coordinate: None,
            cells: None,
            is_of_words: true,
        });
    }
    let vocabulary = || lists[0].iter().flat_map(WordList::vocabulary);
    let told = |formula: &Formula| formula.clone().words(&names, vocabulary());
    formulas.iter().map(told).collect()
}
