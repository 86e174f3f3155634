//! Puts a formula into a kernel's PTX, by pasting each operation's compiled body in turn. Only numbers
//! and those bodies are written, so nothing that a user typed can reach the driver.

use std::fmt::Write;

use tuplewise_gpu::arch::formula::{ARGUMENTS_MARK, FORMULA_MARK, RESULT_MARK};
use tuplewise_gpu::ops::formula::Operation;

use super::driver::Splice;
use super::program::{Program, Step};

const OPERATIONS: &str = include_str!("../../ptx/operations.ptx");

pub(super) struct Splicer<'a> {
    splice: &'a Splice,
    /// For each program, the instructions that set the register of each step but the operands.
    bodies: Vec<String>,
    bits: &'static str,
}

impl<'a> Splicer<'a> {
    pub fn new(splice: &'a Splice) -> Self {
        let mut splicer = Self {
            splice,
            bodies: Vec::new(),
            bits: if splice.is_double { "b64" } else { "b32" },
        };
        let bodies = splice
            .programs
            .iter()
            .map(|(_, program)| splicer.body(program));
        splicer.bodies = bodies.collect();
        splicer
    }

    /// The block for this line, if it is a mark that the kernel reaches.
    pub fn in_place_of(&self, line: &str) -> Option<String> {
        let words: Vec<_> = line
            .split_once(FORMULA_MARK)?
            .1
            .split_whitespace()
            .collect();
        let ([purpose, lanes, result], operands) = words.split_first_chunk()?;
        let mut programs = self.splice.programs.iter().zip(&self.bodies);
        let ((_, program), body) =
            programs.find(|((known, _), _)| purpose.parse() == Ok(*known))?;
        if lanes.parse::<usize>().ok()? > self.splice.most_lanes {
            return None;
        }
        let (bits, steps) = (self.bits, program.0.len());
        let mut text = format!("\t{{\n\t.reg .{bits} %step<{steps}>;\n");
        for (number, step) in program.0.iter().enumerate() {
            if let Step::Operand(operand) = step {
                _ = writeln!(text, "\tmov.{bits} %step{number}, {};", operands[*operand]);
            }
        }
        Some(text + body + &format!("\tmov.{bits} {result}, %step{};\n\t}}\n", steps - 1))
    }

    fn body(&self, program: &Program) -> String {
        let mut text = String::new();
        for (number, &step) in program.0.iter().enumerate() {
            match step {
                Step::Operand(_) => {}
                Step::Constant(mut word) => {
                    if !self.splice.is_double {
                        word = (f64::from_bits(word) as f32).to_bits().into();
                    }
                    _ = writeln!(text, "\tmov.{} %step{number}, {word:#x};", self.bits);
                }
                Step::Apply(operation, arguments) => {
                    self.paste(operation, arguments, number, &mut text)
                }
            }
        }
        text
    }

    /// In a block of its own, which keeps its registers and labels apart from those of other copies.
    fn paste(&self, operation: Operation, arguments: [usize; 3], result: usize, text: &mut String) {
        let float = if self.splice.is_double { "f64" } else { "f32" };
        let body = OPERATIONS
            .split_once(&format!(".entry {operation:?}_{float}("))
            .and_then(|(_, rest)| rest.split_once("\n{")?.1.split_once("\n}"))
            .expect("every operation was compiled");
        // And apart from the kernel's own.
        let body = body.0.replace('%', "%own_").replace("$L__", "$own_");
        *text += "\t{\n";
        for line in body.lines().filter(|line| !line.trim().is_empty()) {
            if let Some((_, registers)) = line.split_once(ARGUMENTS_MARK) {
                for (register, argument) in registers.split_whitespace().zip(arguments) {
                    _ = writeln!(text, "\tmov.{} {register}, %step{argument};", self.bits);
                }
            } else if let Some((_, register)) = line.split_once(RESULT_MARK) {
                _ = writeln!(
                    text,
                    "\tmov.{} %step{result}, {};",
                    self.bits,
                    register.trim()
                );
            } else if line.trim() == "ret;" {
                *text += "\tbra $own_end;\n";
            } else {
                _ = writeln!(text, "{line}");
            }
        }
        *text += "$own_end:\n\t}\n";
    }
}
