//! Turns formulas into programs: works out what depends only on parameters, shares equal steps, and
//! picks cheaper operations where it may.

use std::collections::HashMap;

use tuplewise_gpu::formula::{Operation, PARAMETERS, PairVariables, Purpose, Spliced, VARIABLES};
use tuplewise_gpu::vector::Scalar;

use super::Formula;
use super::names::{Meaning, Scope};
use super::parse::{Node, Tree};
use super::program::{Program, Step, apply};
use crate::Result;

/// Past this, the driver takes many seconds to compile a formula.
const MOST_INSTRUCTIONS: u32 = 6000;
/// Up to this a literal power is taken by multiplying, each step of which rounds.
const HIGHEST_MULTIPLIED_POWER: f64 = 16.0;

/// A job's formulas, ready for a back end.
pub(crate) struct Compiled {
    /// One for each [`Purpose`].
    pub programs: [Program; Purpose::COUNT],
    /// The job's columns that they read, in the order of their variables.
    pub columns: Vec<usize>,
    pub parameters: Vec<f64>,
}

impl Compiled {
    /// Without a `value` it is 0, and without a `test` every row passes.
    pub fn new<'a>(
        scope: Scope,
        value: Option<&'a Formula>,
        test: Option<&'a Formula>,
    ) -> Result<Self> {
        for formula in value.into_iter().chain(test) {
            scope.check_columns(formula)?;
        }
        let mut operands = Operands {
            scope,
            columns: Vec::new(),
            parameters: Vec::new(),
        };
        let mut program = |formula: Option<&'a Formula>, is_exact, default: f64| match formula {
            Some(formula) => Lowering::run(formula, is_exact, &mut operands),
            None => Ok(Program(vec![Step::Constant(default.to_bits())])),
        };
        const { assert!(Purpose::FAST == 0 && Purpose::EXACT == 1) };
        Ok(Self {
            programs: [
                program(value, false, 0.0)?,
                program(value, true, 0.0)?,
                program(test, true, 1.0)?,
            ],
            columns: operands.columns,
            parameters: operands
                .parameters
                .into_iter()
                .map(|(_, value)| value)
                .collect(),
        })
    }

    pub fn spliced<T: Scalar>(&self) -> Spliced<T> {
        let value = |slot| T::from_f64(self.parameters.get(slot).copied().unwrap_or_default());
        Spliced {
            parameters: std::array::from_fn(value),
        }
    }

    /// Those that the programs with these purposes read.
    pub fn pair_variables(&self, purposes: &[usize]) -> PairVariables {
        let operands = purposes
            .iter()
            .flat_map(|&purpose| self.programs[purpose].operands());
        let own = operands.filter(|&operand| operand < PairVariables::FIRST_COLUMN);
        PairVariables(own.fold(0, |set, variable| set | 1 << variable))
    }

    pub fn instructions(&self, purposes: &[usize]) -> u32 {
        purposes
            .iter()
            .map(|&purpose| self.programs[purpose].instructions())
            .sum()
    }

    /// Refuses `i` or `j` where the type cannot hold them all.
    pub fn check_indices<T>(&self, (rows, columns): (usize, usize)) -> Result<()> {
        let variables = self.pair_variables(&[Purpose::EXACT]);
        for (variable, name, count) in [
            (PairVariables::I, "i", rows),
            (PairVariables::J, "j", columns),
        ] {
            crate::error::require!(
                size_of::<T>() == 8 || !variables.has(variable) || count <= 1 << 24,
                "the formula's `{name}` counts up to 2^24 points in f32, and there are {count}; use f64"
            );
        }
        Ok(())
    }
}

/// Where a value that depends on parameters alone comes from. Its slot follows from this and not from
/// the value, so that a new value makes no new program.
#[derive(Clone, Copy, PartialEq)]
enum Source<'a> {
    Name(*const Formula, &'a str),
    Node(*const Formula, usize),
}

struct Operands<'a> {
    scope: Scope,
    columns: Vec<usize>,
    parameters: Vec<(Source<'a>, f64)>,
}

impl<'a> Operands<'a> {
    fn of_column(&mut self, column: usize, side: usize) -> Result<usize, String> {
        let slot = self.columns.iter().position(|&known| known == column);
        let slot = slot.unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        });
        let (operand, most) = match self.scope {
            Scope::Pair(_) => (
                PairVariables::FIRST_COLUMN + 2 * slot + side,
                PairVariables::MOST_COLUMNS,
            ),
            Scope::Row(_) => (slot, VARIABLES),
        };
        (slot < most)
            .then_some(operand)
            .ok_or_else(|| format!("a formula can name at most {most} columns"))
    }

    fn of_parameter(&mut self, source: Source<'a>, value: f64) -> Result<usize, String> {
        let slot = self
            .parameters
            .iter()
            .position(|&(known, _)| known == source);
        let slot = slot.unwrap_or_else(|| {
            self.parameters.push((source, value));
            self.parameters.len() - 1
        });
        (slot < PARAMETERS).then_some(VARIABLES + slot).ok_or_else(|| {
            format!("a job's formulas can have at most {PARAMETERS} parameters, or parts made only of them")
        })
    }
}

/// What a node comes to.
#[derive(Clone, Copy)]
enum Value<'a> {
    Literal(f64),
    Parameter(Source<'a>, f64),
    Step(usize),
}

struct Lowering<'a, 'o> {
    operands: &'o mut Operands<'a>,
    steps: Vec<Step>,
    numbers: HashMap<Step, usize>,
}

impl<'a> Lowering<'a, '_> {
    fn run(formula: &'a Formula, is_exact: bool, operands: &mut Operands<'a>) -> Result<Program> {
        let tree = &formula.tree;
        let mut lowering = Lowering {
            operands,
            steps: Vec::new(),
            numbers: HashMap::new(),
        };
        let mut values = Vec::new();
        let exact = tree.marked(is_exact, |operation, arguments, position| {
            decides(tree, operation, arguments, position)
        });
        for ((node, place), is_exact) in tree.nodes.iter().zip(exact) {
            let value = lowering.node(formula, node, &values, is_exact);
            values.push(value.map_err(|problem| tree.mistake(*place, problem))?);
        }
        let root = lowering.step_of(*values.last().expect("a tree has a root"));
        let root = root.map_err(|problem| tree.mistake(0, problem))?;
        let program = Program::pruned(&lowering.steps, root);
        if program.instructions() > MOST_INSTRUCTIONS {
            let problem = format!(
                "this formula takes about {} instructions, and the limit is {MOST_INSTRUCTIONS}",
                program.instructions()
            );
            return Err(tree.mistake(0, problem));
        }
        Ok(program)
    }

    fn node(
        &mut self,
        formula: &'a Formula,
        node: &'a Node,
        earlier: &[Value<'a>],
        is_exact: bool,
    ) -> Result<Value<'a>, String> {
        let (operation, arguments) = match node {
            Node::Number(value) => return Ok(Value::Literal(*value)),
            Node::Name(name) => return self.name(formula, name),
            Node::Apply(operation, arguments) => (*operation, arguments),
        };
        let arguments =
            [0, 1, 2].map(|position| earlier[*arguments.get(position).unwrap_or(&arguments[0])]);
        let known = arguments.map(|argument| match argument {
            Value::Literal(value) | Value::Parameter(_, value) => Some(value),
            Value::Step(_) => None,
        });
        if let [Some(a), Some(b), Some(c)] = known {
            let value = apply(operation, [a, b, c]);
            let is_literal = arguments
                .iter()
                .all(|argument| matches!(argument, Value::Literal(_)));
            return Ok(if is_literal {
                Value::Literal(value)
            } else {
                Value::Parameter(Source::Node(formula, earlier.len()), value)
            });
        }
        if operation == Operation::Power && matches!(arguments[1], Value::Literal(0.0)) {
            return Ok(Value::Literal(1.0));
        }
        let [a, b, c] = arguments.map(|argument| self.step_of(argument));
        let (a, b, c) = (a?, b?, c?);
        Ok(Value::Step(match (operation, arguments[1]) {
            (Operation::Power, Value::Literal(power))
                if power.abs() <= HIGHEST_MULTIPLIED_POWER && (2.0 * power).fract() == 0.0 =>
            {
                self.power(a, power, is_exact)
            }
            (Operation::Divide, _) => self.divide(a, b, is_exact),
            (Operation::Exp, _) if !is_exact => self.push(Step::Apply(Operation::FastExp, [a; 3])),
            _ => self.push(Step::Apply(operation, [a, b, c])),
        }))
    }

    fn name(&mut self, formula: &'a Formula, name: &'a str) -> Result<Value<'a>, String> {
        let operand = match self.operands.scope.meaning(formula, name)? {
            Meaning::Constant(value) => return Ok(Value::Literal(value)),
            Meaning::Parameter(value) => {
                return Ok(Value::Parameter(Source::Name(formula, name), value));
            }
            Meaning::OfPair(variable) => variable,
            Meaning::Column(column, side) => self.operands.of_column(column, side)?,
        };
        Ok(Value::Step(self.push(Step::Operand(operand))))
    }

    fn step_of(&mut self, value: Value<'a>) -> Result<usize, String> {
        Ok(match value {
            Value::Literal(value) => self.constant(value),
            Value::Parameter(source, value) => {
                let operand = self.operands.of_parameter(source, value)?;
                self.push(Step::Operand(operand))
            }
            Value::Step(number) => number,
        })
    }

    /// To a power that is a multiple of a half, and not zero.
    fn power(&mut self, base: usize, power: f64, is_exact: bool) -> usize {
        let one = self.constant(1.0);
        if power < 0.0 {
            // By way of the inverse root, a sum takes one slow instruction where it would take two.
            if !is_exact && (power.fract() != 0.0 || self.is_distance(base) && power % 2.0 != 0.0) {
                let (root, whole) = match power.fract() {
                    0.0 => (base, -power),
                    _ => (
                        self.push(Step::Apply(Operation::Sqrt, [base; 3])),
                        -2.0 * power,
                    ),
                };
                let inverse = self.divide(one, root, false);
                return self.power(inverse, whole, false);
            }
            let positive = self.power(base, -power, is_exact);
            return self.divide(one, positive, is_exact);
        }
        let (mut factor, mut bits, mut result) = (base, power as u32, one);
        if power.fract() != 0.0 {
            result = self.push(Step::Apply(Operation::Sqrt, [base; 3]));
        }
        while bits > 0 {
            if bits % 2 == 1 {
                result = self.multiply(result, factor);
            }
            factor = if self.is_distance(factor) {
                self.push(Step::Operand(PairVariables::SQUARED_DISTANCE))
            } else {
                self.multiply(factor, factor)
            };
            bits /= 2;
        }
        result
    }

    fn divide(&mut self, top: usize, bottom: usize, is_exact: bool) -> usize {
        let inverse = match self.steps[bottom] {
            _ if is_exact => return self.push(Step::Apply(Operation::Divide, [top, bottom, top])),
            _ if self.is_distance(bottom) => Step::Operand(PairVariables::INVERSE_DISTANCE),
            Step::Apply(Operation::Sqrt, square) => Step::Apply(Operation::FastInverseSqrt, square),
            _ => return self.push(Step::Apply(Operation::FastDivide, [top, bottom, top])),
        };
        let inverse = self.push(inverse);
        self.multiply(top, inverse)
    }

    fn multiply(&mut self, a: usize, b: usize) -> usize {
        if a == self.constant(1.0) {
            return b;
        }
        self.push(Step::Apply(Operation::Multiply, [a, b, a]))
    }

    fn is_distance(&self, step: usize) -> bool {
        matches!(self.operands.scope, Scope::Pair(_))
            && self.steps[step] == Step::Operand(PairVariables::DISTANCE)
    }

    fn constant(&mut self, value: f64) -> usize {
        self.push(Step::Constant(value.to_bits()))
    }

    fn push(&mut self, step: Step) -> usize {
        *self.numbers.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }
}

/// Whether a small change in this argument can make the result jump. Such an argument is exact even in
/// a sum, so that every processor takes the same side.
fn decides(tree: &Tree, operation: Operation, arguments: &[usize], position: usize) -> bool {
    use Operation::*;
    match operation {
        Less | AtMost | Equal | Unequal | Near | Within | And | Or | Not | Floor | Modulo => true,
        If => position == 0,
        // Just below zero these are NaN, and so is a power unless its exponent is whole.
        Sqrt | Log => true,
        Power => !tree.is_whole_number(arguments[1]),
        _ => false,
    }
}
