//! Turns formulas into programs: works out what depends only on parameters, and makes steps of the rest.

use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{
    Operation, PARAMETERS, PairVariables, Purpose, Spliced, VARIABLES,
};

use super::Formula;
use super::derivative::Definition;
use super::gradient::Gradient;
use super::images::{StandIn, stand_ins};
use super::names::{Meaning, Scope};
use super::parse::{Node, Tree};
use super::steps::Steps;
use crate::Result;
use crate::base::error::require;
use crate::runtime::program::{Program, Step, apply};

/// Past this, the driver takes many seconds to compile a formula.
const MOST_INSTRUCTIONS: u32 = 6000;

/// A job's formulas, ready for a back end.
pub(crate) struct Compiled {
    /// By [`Purpose`]. Those of derivatives are there only in a gradient's.
    pub programs: Vec<Program>,
    /// The job's columns that they read, in the order of their variables.
    pub columns: Vec<usize>,
    pub parameters: Vec<f64>,
    /// Empty unless it is [for a gradient](Compiled::for_gradient).
    pub gradient: Gradient,
    /// Those of a histogram, each with an exact program. Any other job has 1.
    pub axes: usize,
}

impl Compiled {
    /// Without a `value` it is 0, and without a `test` every row passes.
    pub fn new<'a>(
        scope: Scope,
        value: Option<&'a Formula>,
        test: Option<&'a Formula>,
    ) -> Result<Self> {
        Self::with_further(scope, value, test, &[])
    }

    /// For a histogram with these formulas on its axes, of which there is at least one.
    pub fn on_axes(scope: Scope, formulas: &[Option<Formula>]) -> Result<Self> {
        Self::with_further(scope, formulas[0].as_ref(), None, &formulas[1..])
    }

    fn with_further<'a>(
        scope: Scope,
        value: Option<&'a Formula>,
        test: Option<&'a Formula>,
        further: &'a [Option<Formula>],
    ) -> Result<Self> {
        for formula in value
            .into_iter()
            .chain(test)
            .chain(further.iter().flatten())
        {
            scope.check_columns(formula)?;
        }
        let mut operands = Operands::new(scope);
        let mut program = |formula: Option<&'a Formula>, is_exact, default: f64| match formula {
            Some(formula) => Lowering::new(&mut operands).program(formula, is_exact),
            None => Ok(Program(vec![Step::Constant(default.to_bits())])),
        };
        const { assert!(Purpose::FAST == 0 && Purpose::EXACT == 1) };
        let mut programs = vec![
            program(value, false, 0.0)?,
            program(value, true, 0.0)?,
            program(test, true, 1.0)?,
        ];
        const { assert!(Purpose::ON_AXES[1] == 3 && Purpose::ON_AXES[2] == 4) };
        for formula in further {
            programs.push(program(formula.as_ref(), true, 0.0)?);
        }
        Ok(Self {
            programs,
            axes: 1 + further.len(),
            columns: operands.columns,
            parameters: operands
                .parameters
                .into_iter()
                .map(|(_, value)| value)
                .collect(),
            gradient: Gradient::default(),
        })
    }

    /// For points with `width` coordinates. The limit on instructions is on the value's alone, as all the
    /// derivatives together take only a few times as many.
    pub fn for_gradient(formula: &Formula, width: usize, attributes: usize) -> Result<Self> {
        let scope = Scope::Pair(width + attributes);
        let mut compiled = Self::new(scope, Some(formula), None)?;
        // The operands get the numbers that they got there.
        let mut operands = Operands::new(scope);
        let mut lowering = Lowering::new(&mut operands);
        let value = lowering.root(formula, false)?;
        let (mut steps, columns) = (lowering.steps, &compiled.columns);
        let gradient = Gradient::new(&mut steps, &lowering.definitions, value, columns, width);
        const { assert!(Purpose::SLOPE == 3 && Purpose::BY_I == 4 && Purpose::BY_J == 5) };
        compiled.programs.extend(gradient.programs(&mut steps));
        compiled.gradient = gradient.pruned(&steps);
        Ok(compiled)
    }

    pub fn spliced<T: Scalar>(&self) -> Spliced<T> {
        let value = |slot| T::from_f64(self.parameters.get(slot).copied().unwrap_or_default());
        Spliced {
            parameters: std::array::from_fn(value),
        }
    }

    /// Those of its exact values: one, or one for each of a histogram's axes.
    pub fn exact_purposes(&self) -> &'static [usize] {
        &Purpose::ON_AXES[..self.axes]
    }

    /// Those that the programs with these purposes read.
    pub fn pair_variables(&self, purposes: &[usize]) -> PairVariables {
        let each = purposes
            .iter()
            .map(|&purpose| self.programs[purpose].pair_variables());
        PairVariables(each.fold(0, |all, variables| all | variables.0))
    }

    /// Whether a formula of pairs of this width names a coordinate, or `dot`.
    pub fn reads_coordinates(&self, width: usize) -> bool {
        let mut operands = self.programs.iter().flat_map(Program::operands);
        self.columns.iter().any(|&column| column < width)
            || operands.any(|operand| operand == PairVariables::DOT)
    }

    pub fn instructions(&self, purposes: &[usize]) -> u32 {
        purposes
            .iter()
            .map(|&purpose| self.programs[purpose].instructions())
            .sum()
    }

    /// Refuses `i` or `j` where the type cannot hold them all.
    pub fn check_indices<T>(&self, (rows, columns): (usize, usize)) -> Result<()> {
        let variables = self.pair_variables(self.exact_purposes());
        for (variable, name, count) in [
            (PairVariables::I, "i", rows),
            (PairVariables::J, "j", columns),
        ] {
            require!(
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
pub(super) enum Source<'a> {
    Name(*const Formula, &'a str),
    Node(*const Formula, usize),
    /// That of the box along this axis.
    Side(usize),
}

pub(super) struct Operands<'a> {
    scope: Scope,
    columns: Vec<usize>,
    pub parameters: Vec<(Source<'a>, f64)>,
}

impl<'a> Operands<'a> {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            columns: Vec::new(),
            parameters: Vec::new(),
        }
    }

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
pub(super) enum Value<'a> {
    Literal(f64),
    Parameter(Source<'a>, f64),
    Step(usize),
}

pub(super) struct Lowering<'a, 'o> {
    operands: &'o mut Operands<'a>,
    pub steps: Steps,
    pub definitions: Vec<Definition>,
    /// A parameter that is to be the operand [`Lowering::UNFOLDED`]. The others are then literals.
    pub unfolded: Option<&'o str>,
}

impl<'a, 'o> Lowering<'a, 'o> {
    /// No formula of a pair has this variable.
    pub const UNFOLDED: usize = VARIABLES - 1;

    pub fn new(operands: &'o mut Operands<'a>) -> Self {
        Self {
            steps: Steps::new(operands.scope),
            operands,
            definitions: Vec::new(),
            unfolded: None,
        }
    }

    fn program(mut self, formula: &'a Formula, is_exact: bool) -> Result<Program> {
        let root = self.root(formula, is_exact)?;
        let program = Program::pruned(&self.steps.list, root);
        if program.instructions() > MOST_INSTRUCTIONS {
            let problem = format!(
                "this formula takes about {} instructions, and the limit is {MOST_INSTRUCTIONS}",
                program.instructions()
            );
            return Err(formula.tree.mistake(0, problem));
        }
        Ok(program)
    }

    /// The step with the formula's value.
    pub fn root(&mut self, formula: &'a Formula, is_exact: bool) -> Result<usize> {
        let values = self.values(formula, is_exact)?;
        let root = self.step_of(*values.last().expect("a tree has a root"));
        root.map_err(|problem| formula.tree.mistake(0, problem))
    }

    /// What each node comes to.
    pub fn values(&mut self, formula: &'a Formula, is_exact: bool) -> Result<Vec<Value<'a>>> {
        let tree = &formula.tree;
        let (mut values, codes) = (Vec::new(), formula.codes(self.operands.scope)?);
        let exact = tree.marked(is_exact, |operation, arguments, position| {
            decides(tree, operation, arguments, position)
        });
        let stand_ins = stand_ins(tree, |name| {
            match self.operands.scope.meaning(formula, name) {
                Ok(Meaning::Column(column, side)) => {
                    formula.is_periodic(column).then_some((column, side))
                }
                _ => None,
            }
        });
        for ((node, place), is_exact) in tree.nodes.iter().zip(exact) {
            let value = match stand_ins.get(&values.len()) {
                Some(&StandIn::Difference(axis)) => self.difference(formula, axis),
                Some(StandIn::Zero) => Ok(Value::Literal(0.0)),
                None => match codes.get(&values.len()) {
                    Some(&code) => Ok(Value::Literal(code.into())),
                    None => self.node(formula, node, &values, is_exact),
                },
            };
            values.push(value.map_err(|problem| tree.mistake(*place, problem))?);
        }
        Ok(values)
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
            Node::LongInteger => return Err(super::parse::LONG_INTEGER.into()),
            // One without a code is compared with an unknown name, which is the mistake to show.
            Node::Word(_) => return Ok(Value::Literal(f64::NAN)),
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
        Ok(Value::Step(self.define(operation, [a, b, c], is_exact)))
    }

    /// The step with an operation's result, of which it keeps the definition for the derivatives.
    fn define(&mut self, operation: Operation, [a, b, c]: [usize; 3], is_exact: bool) -> usize {
        let steps = &mut self.steps;
        let result = match (operation, steps.multiplied_power(b)) {
            (Operation::Power, Some(power)) => steps.power(a, power, is_exact),
            (Operation::Divide, _) => steps.divide(a, b, is_exact),
            (Operation::Exp, _) if !is_exact => steps.fast_exp(a),
            _ => steps.apply(operation, [a, b, c]),
        };
        self.definitions.push(Definition {
            result,
            operation,
            arguments: [a, b, c],
        });
        result
    }

    /// `i`'s coordinate on a periodic axis, less that of the pair's image of `j`.
    fn difference(&mut self, formula: &Formula, axis: usize) -> Result<Value<'a>, String> {
        let mut coordinate = |side| {
            let operand = self.operands.of_column(axis, side);
            operand.map(|operand| self.steps.push(Step::Operand(operand)))
        };
        let (of_i, of_j) = (coordinate(0)?, coordinate(1)?);
        let direct = self.define(Operation::Subtract, [of_i, of_j, of_i], true);
        let Some(side) = formula.side(axis) else {
            // The job gives the value, and it has the derivatives of the direct difference.
            let given = (self.operands).of_column(PairVariables::FIRST_DIFFERENCE + axis, 0)?;
            let result = self.steps.push(Step::Operand(given));
            self.definitions.push(Definition {
                result,
                operation: Operation::NearestImage,
                arguments: [direct; 3],
            });
            return Ok(Value::Step(result));
        };
        let side = self.step_of(Value::Parameter(Source::Side(axis), side))?;
        Ok(Value::Step(self.define(
            Operation::NearestImage,
            [direct, side, direct],
            true,
        )))
    }

    fn name(&mut self, formula: &'a Formula, name: &'a str) -> Result<Value<'a>, String> {
        let operand = match self.operands.scope.meaning(formula, name)? {
            Meaning::Constant(value) => return Ok(Value::Literal(value)),
            Meaning::Parameter(_) if self.unfolded == Some(name) => Self::UNFOLDED,
            Meaning::Parameter(value) if self.unfolded.is_some() => {
                return Ok(Value::Literal(value));
            }
            Meaning::Parameter(value) => {
                return Ok(Value::Parameter(Source::Name(formula, name), value));
            }
            Meaning::OfPair(variable) => variable,
            Meaning::Column(column, side) => self.operands.of_column(column, side)?,
        };
        Ok(Value::Step(self.steps.push(Step::Operand(operand))))
    }

    fn step_of(&mut self, value: Value<'a>) -> Result<usize, String> {
        Ok(match value {
            Value::Literal(value) => self.steps.constant(value),
            Value::Parameter(source, value) => {
                let operand = self.operands.of_parameter(source, value)?;
                self.steps.push(Step::Operand(operand))
            }
            Value::Step(number) => number,
        })
    }
}

/// Whether a small change in this argument can make the result jump. Such an argument is exact even in
/// a sum, so that every processor takes the same side.
fn decides(tree: &Tree, operation: Operation, arguments: &[usize], position: usize) -> bool {
    use tuplewise_gpu::ops::formula::Operation::*;
    match operation {
        Less | AtMost | Equal | Unequal | Near | Within | And | Or | Not => true,
        Floor | Ceil | Round | Modulo | Atan2 => true,
        If => position == 0,
        // Just below zero these are NaN, and so is a power unless its exponent is whole.
        Sqrt | Log | Log2 | Log10 => true,
        Power => !tree.is_whole_number(arguments[1]),
        // So are these just past 1.
        Asin | Acos => true,
        _ => false,
    }
}
