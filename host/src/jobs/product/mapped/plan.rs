//! Turns a function and its lists into the problems that a job sweeps.

use super::problem::Problem;
use super::ties::{Judge, Ties};
use super::{Function, Input, List};
use crate::formula::{Compiled, Condition, Scope};
use crate::jobs::product::chosen::Unranker;
use crate::jobs::product::problem::Space;
use crate::{Error, Float, Formula, Result};

/// Makes a formula's test exact, and refuses a function that would read a rounded integer.
pub(super) fn plan<'a, T: Float>(
    space: &Space,
    inputs: &[Input<'a, T>],
    lists: &[List<'a, T>],
    function: Function<T>,
) -> Result<(Problem<'a, T>, Option<Ties<'a, T>>)> {
    let width = space.radices.len();
    let check = |columns: &[usize]| {
        let mut refusals = columns
            .iter()
            .filter_map(|column| inputs[column % inputs.len()].refusal.clone());
        refusals
            .next()
            .map_or(Ok(()), |refusal| Err(Error::invalid(refusal)))
    };
    let Function::Formulas { test, value } = function else {
        check(&Vec::from_iter(0..width))?;
        return Ok((Problem::new(space, lists, function)?, None));
    };
    if inputs.iter().any(|input| input.refusal.is_some()) {
        check(&Compiled::new(Scope::Row(width), value.as_ref(), None)?.columns)?;
    }
    let with_test = |test: Option<Formula>| {
        let value = value.clone();
        Problem::new(space, lists, Function::Formulas { test, value })
    };
    let Some(test) = test else {
        return Ok((with_test(None)?, None));
    };
    let exact = Vec::from_iter(inputs.iter().map(|input| input.exact.clone()));
    let condition = match size_of::<T>() {
        4 => Condition::new::<f32>(&test, value.as_ref(), &exact, width)?,
        _ => Condition::new::<f64>(&test, value.as_ref(), &exact, width)?,
    };
    check(&condition.rounded_columns)?;
    let sure = with_test(Some(condition.sure))?;
    let Some(ties) = condition.ties.filter(|_| sure.row_count() > 0) else {
        return Ok((sure, None));
    };
    let ties = Ties {
        doubtful: with_test(Some(ties.doubtful))?,
        possible: with_test(Some(ties.possible))?,
        has_sure_rows: ties.has_sure_rows,
        judge: Judge {
            referee: ties.referee,
            places: space.places(),
            unranker: space.choices.map(Unranker::new).transpose()?,
            lists: lists.iter().map(List::on_host).collect::<Result<_>>()?,
        },
    };
    Ok((sure, Some(ties)))
}
