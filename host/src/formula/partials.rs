//! A formula's derivatives by everything that it reads, of which each backward pass takes a few.

use tuplewise_gpu::ops::formula::{PairVariables, Purpose, VARIABLES};

use super::derivative::Derivatives;
use super::gradient::{Gradient, finite_with_value};
use super::lower::{Lowering, Operands, Source, Value};
use super::steps::Steps;
use super::{Compiled, Formula, Scope};
use crate::Result;
use crate::runtime::program::{Program, Step, apply};

/// What the derivatives by a point's coordinates are taken through.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Through {
    Distance,
    Dot,
}

/// What a further derivative is by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extra {
    /// A coordinate or an attribute of the row's, as the formula names it.
    Column(usize),
    /// One of the [compiled](Compiled::parameters) parameters, which may be made of several that the user set.
    Slot(usize),
}

pub(crate) struct Partials {
    pub compiled: Compiled,
    steps: Steps,
    value: usize,
    /// The steps of the derivatives that are not zero. An extra has one for the row as `i`, and one as `j`.
    radial: Vec<(Through, usize)>,
    extras: Vec<(Extra, [usize; 2])>,
}

impl Partials {
    /// For points of so many `columns`. Unless the pairs are `ordered`, the row is `i`.
    pub fn new(formula: &Formula, columns: usize, is_ordered: bool) -> Result<Self> {
        let scope = Scope::Pair(columns);
        let compiled = Compiled::new(scope, Some(formula), None)?;
        // The operands get the numbers that they got there.
        let mut operands = Operands::new(scope);
        let mut lowering = Lowering::new(&mut operands);
        let value = lowering.root(formula, false)?;
        let mut steps = lowering.steps;
        let zero = steps.constant(0.0);
        let mut derivatives = Derivatives::new(&mut steps, &lowering.definitions, value);
        let (slope, by_dot) = (derivatives.slope(), derivatives.by(PairVariables::DOT));

        let named = compiled.columns.iter().enumerate();
        let named = named
            .filter(|&(_, &column)| column < columns)
            .map(|(place, &column)| {
                let of_i = PairVariables::FIRST_COLUMN + 2 * place;
                (
                    Extra::Column(column),
                    [of_i, of_i + usize::from(is_ordered)],
                )
            });
        let slots =
            (0..compiled.parameters.len()).map(|slot| (Extra::Slot(slot), [VARIABLES + slot; 2]));
        let extras = named.chain(slots).filter_map(|(extra, operands)| {
            let sides = operands.map(|operand| derivatives.by(operand).unwrap_or(zero));
            (sides != [zero; 2]).then_some((extra, sides))
        });
        let extras = extras.collect();
        let slope = slope.map(|slope| finite_with_value(&mut steps, slope, value));
        let radial = [(Through::Distance, slope), (Through::Dot, by_dot)].into_iter();
        Ok(Self {
            radial: (radial.filter_map(|(through, step)| Some((through, step?)))).collect(),
            compiled,
            steps,
            value,
            extras,
        })
    }

    pub fn radial(&self) -> Vec<Through> {
        self.radial.iter().map(|&(through, _)| through).collect()
    }

    pub fn extras(&self) -> Vec<Extra> {
        self.extras.iter().map(|&(extra, _)| extra).collect()
    }

    /// The programs of a pass whose slope is the derivative `through` something, or else zero.
    pub fn pass(&mut self, through: Option<Through>, extras: &[Extra]) -> Compiled {
        let zero = self.steps.constant(0.0);
        let slope = self.radial.iter().find(|&&(it, _)| Some(it) == through);
        let sides = |wanted: &Extra| self.extras.iter().find(|(it, _)| it == wanted);
        let gradient = Gradient {
            value: self.value,
            slope: slope.map_or(zero, |&(_, step)| step),
            extras: (extras.iter().filter_map(sides).map(|&(_, sides)| sides)).collect(),
            ..Gradient::default()
        };
        let mut programs = self.compiled.programs.clone();
        programs.extend(gradient.programs(&mut self.steps));
        assert_eq!(programs.len(), Purpose::EXTRA + extras.len());
        Compiled {
            programs,
            columns: self.compiled.columns.clone(),
            parameters: self.compiled.parameters.clone(),
            gradient: gradient.pruned(&self.steps),
            axes: 1,
        }
    }

    /// The derivative of each [slot](Extra::Slot) by the parameter of this name, in `f64`.
    pub fn slots_by(formula: &Formula, columns: usize, name: &str) -> Result<Vec<f64>> {
        let mut folded = Operands::new(Scope::Pair(columns));
        Lowering::new(&mut folded).root(formula, false)?;
        let mut operands = Operands::new(Scope::Pair(columns));
        let mut lowering = Lowering::new(&mut operands);
        lowering.unfolded = Some(name);
        let values = lowering.values(formula, true)?;
        let value = formula.parameter(name).unwrap_or_default();
        let of_slot = |&(source, _): &(Source, f64)| match source {
            Source::Name(_, own) => f64::from(own == name),
            Source::Node(_, node) => {
                let Value::Step(step) = values[node] else {
                    return 0.0;
                };
                let (steps, definitions) = (&mut lowering.steps, &lowering.definitions);
                let found = Derivatives::new(steps, definitions, step).by(Lowering::UNFOLDED);
                found.map_or(0.0, |step| {
                    evaluate(&Program::pruned(&steps.list, step), value)
                })
            }
            Source::Side(_) => 0.0,
        };
        Ok(folded.parameters.iter().map(of_slot).collect())
    }
}

/// Of a program that has one operand.
fn evaluate(program: &Program, operand: f64) -> f64 {
    let mut values = Vec::<f64>::new();
    for &step in &program.0 {
        values.push(match step {
            Step::Operand(_) => operand,
            Step::Constant(bits) => f64::from_bits(bits),
            Step::Apply(operation, arguments) => apply(operation, arguments.map(|it| values[it])),
        });
    }
    values[values.len() - 1]
}
