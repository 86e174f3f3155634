//! An input is a line with an axis. For `@FILE`, a line of flags and the file's bytes follow.

#![no_main]
#![allow(dead_code, reason = "the command uses more of its modules")]

#[path = "../../host/cli/product/axis.rs"]
mod axis;
#[path = "../../host/cli/failure.rs"]
mod command_failure;
#[path = "../../host/cli/product/file.rs"]
mod file;
#[path = "../../host/cli/product/number.rs"]
mod number;
#[path = "../../host/cli/product/progression.rs"]
mod progression;

/// All that `failure` asks of the command's.
mod ranks {
    pub fn is_first() -> bool {
        true
    }

    pub fn team() -> tuplewise::internal::Team<'static> {
        Default::default()
    }
}

/// The command's, with notes checked and not printed.
mod failure {
    pub use crate::command_failure::{Failure, Result};

    pub fn note(message: impl std::fmt::Display) {
        tuplewise_fuzz::assert_one_line(&message.to_string());
    }
}

use clap::ValueEnum;
use libfuzzer_sys::fuzz_target;
use tuplewise_files::Options;
use tuplewise_fuzz::{Request, assert_one_line, first_line, own_file, use_one_thread};

use axis::{Axis, Specification, Values};
use number::{Cell, Number, Type, with_type};

fuzz_target!(init: use_one_thread(), |input: &[u8]| {
    if let Some((text, rest)) = first_line(input) {
        text.split([',', ':', '=']).for_each(check_number);
        load(text, rest).inspect(check);
    }
});

fn load(text: &str, rest: &[u8]) -> Option<Axis> {
    let parsed = text.parse::<Specification>();
    let typed = parsed.inspect_err(|error| assert_one_line(error)).ok()?;
    if typed.path().is_none() {
        return typed.load(0, &Options::default()).ok();
    }
    // The path that the input names is never opened.
    let (flags, bytes) = first_line(rest)?;
    let path = own_file(bytes);
    let own: Specification = format!("@{}", path.display()).parse().unwrap();
    let options = Options {
        labels: None,
        weights: None,
        by: Vec::new(),
        transpose: false,
        ..Request::new(flags).options
    };
    own.load(0, &options).ok()
}

/// A number is rounded once, as the standard library rounds it.
fn check_number(text: &str) {
    let Some(number) = Number::parse(text) else {
        return;
    };
    assert!(f64::from_number(number).is_none_or(|x| x.is_nan() || Ok(x) == text.parse()));
    assert!(f32::from_number(number).is_none_or(|x| x.is_nan() || Ok(x) == text.parse()));
}

fn check(axis: &Axis) {
    if let Values::Words(_) = axis.values {
        assert!(axis.telling_word().is_some());
        return;
    }
    let length = axis.len();
    let spread = (1..16).map(|part| length / 16 * part + part);
    let indices = (0..8).chain(spread).chain(length.saturating_sub(4)..length);
    let indices: Vec<u64> = indices.filter(|&index| index < length).collect();
    for number in axis.telling_numbers() {
        assert_one_line(&number.to_string());
        number.exact();
    }
    // `cell` panics unless the few numbers that `check` looks at speak for all.
    for &cell_type in Type::value_variants() {
        with_type!(cell_type, |T| if axis.check::<T>(|_| true).is_ok() {
            indices.iter().for_each(|&index| _ = axis.cell::<T>(index));
        });
    }
    if axis.check::<f64>(|number| !number.is_integer()).is_ok() {
        let is_float = |&&index: &&u64| !axis.number(index).unwrap().is_integer();
        let floats = indices.iter().filter(is_float);
        floats.for_each(|&index| _ = axis.cell::<f64>(index));
    }
    if let Values::Range(range) = &axis.values
        && let Some(steps) = range.steps()
    {
        for index in indices {
            assert_eq!(steps.value::<f64>(index), axis.cell::<f64>(index));
        }
    }
}
