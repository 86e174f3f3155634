//! Reads the functions of PTX into control-flow graphs.

use std::collections::HashMap;

/// A kernel, or a function that one calls.
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub blocks: Vec<Block<'a>>,
    /// They are numbered from zero.
    pub registers: usize,
}

/// A basic block.
#[derive(Default)]
pub(super) struct Block<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub successors: Vec<usize>,
    /// The registers that choose among the successors.
    pub conditions: Vec<usize>,
}

pub(super) struct Instruction<'a> {
    /// As `ld.shared.b32`.
    pub opcode: &'a str,
    /// As `ld`.
    pub name: &'a str,
    /// With vectors and addresses taken apart.
    pub operands: Vec<Operand<'a>>,
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Register(usize),
    /// A number, the sink `_`, or the special register of a thread's number.
    Other(&'a str),
}

impl Operand<'_> {
    /// The low bits of an integer.
    pub fn number(self) -> Option<u32> {
        let Self::Other(text) = self else { return None };
        let number = match text.strip_prefix("0x") {
            Some(digits) => i64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        Some(number.ok()? as u32)
    }
}

pub(super) fn all_in(ptx: &str) -> impl Iterator<Item = Function<'_>> {
    let mut tokens = Tokens { ptx, at: 0 };
    std::iter::from_fn(move || {
        loop {
            tokens.find(|&token| token == ".entry" || token == ".func")?;
            let mut name = tokens.next()?;
            if name == "(" {
                // The result's declaration.
                tokens.find(|&token| token == ")")?;
                name = tokens.next()?;
            }
            if tokens.find(|&token| token == "{" || token == ";")? == "{" {
                return Some(Reader::default().read(name, &mut tokens));
            }
        }
    })
}

/// Words and punctuation, without comments. Plain loops over bytes, as build scripts are unoptimised.
struct Tokens<'a> {
    ptx: &'a str,
    at: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.ptx.as_bytes();
        while self.at < bytes.len() {
            let start = self.at;
            self.at += 1;
            match bytes[start] {
                b' ' | b'\t' | b'\r' | b'\n' | b'+' | b'!' | b'|' => {}
                b'/' => {
                    let rest = &self.ptx[self.at..];
                    let end = match rest.bytes().next() {
                        Some(b'/') => "\n",
                        Some(b'*') => "*/",
                        _ => continue,
                    };
                    self.at += rest.find(end)? + end.len();
                }
                b'"' => self.at += self.ptx[self.at..].find('"')? + 1,
                first => {
                    while is_of_word(first) && self.at < bytes.len() {
                        match &bytes[self.at..] {
                            // As in `ld.shared::cta`.
                            [b':', b':', ..] => self.at += 2,
                            [byte, ..] if is_of_word(*byte) => self.at += 1,
                            _ => break,
                        }
                    }
                    return Some(&self.ptx[start..self.at]);
                }
            }
        }
        None
    }
}

fn is_of_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'A'..=b'Z' | b'%' | b'.' | b'_' | b'$' | b'-' | 128..)
}

/// A name, with the number of the braces that it is local to, or zero. Inline assembly repeats its names.
type Name<'a> = (usize, &'a str);

#[derive(Default)]
struct Reader<'a> {
    blocks: Vec<Block<'a>>,
    open: Block<'a>,
    /// The numbers of the inner braces that are open.
    braces: Vec<usize>,
    /// The registers that those declare.
    locals: Vec<Name<'a>>,
    registers: HashMap<Name<'a>, usize>,
    labels: HashMap<Name<'a>, usize>,
    /// From a block to a label, within these braces.
    jumps: Vec<(usize, &'a str, Vec<usize>)>,
    /// The labels of the last `.branchtargets`, which the compiler puts just before its `brx`.
    table: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    /// From after the body's opening brace.
    fn read(mut self, name: &'a str, tokens: &mut Tokens<'a>) -> Function<'a> {
        let mut statement = Vec::new();
        while let Some(token) = tokens.next() {
            match token.as_bytes()[0] {
                b'{' if statement.is_empty() => self.braces.push(tokens.at),
                b'}' if statement.is_empty() => {
                    let Some(closed) = self.braces.pop() else {
                        break;
                    };
                    self.locals.retain(|&(braces, _)| braces != closed);
                }
                b':' => {
                    self.end_block(true);
                    let braces = self.braces.last().copied().unwrap_or(0);
                    let label = statement.pop().unwrap_or_default();
                    self.labels.insert((braces, label), self.blocks.len());
                    statement.clear();
                }
                b';' => {
                    self.add(&statement);
                    statement.clear();
                }
                _ => statement.push(token),
            }
        }
        self.end_block(false);
        for (from, label, braces) in self.jumps {
            let mut outwards = braces.into_iter().rev().chain([0]);
            let to = outwards.find_map(|braces| self.labels.get(&(braces, label)));
            self.blocks[from].successors.extend(to);
        }
        Function {
            name,
            blocks: self.blocks,
            registers: self.registers.len(),
        }
    }

    fn add(&mut self, statement: &[&'a str]) {
        let (guard, opcode, rest) = match statement {
            ["@", guard, opcode, rest @ ..] => (Some(self.register(guard)), *opcode, rest),
            [opcode, rest @ ..] => (None, *opcode, rest),
            [] => return,
        };
        let name = opcode.split_once('.').map_or(opcode, |(name, _)| name);
        match (name, opcode) {
            (_, ".reg") => {
                if let Some(&braces) = self.braces.last() {
                    self.locals.extend(rest.iter().map(|&name| (braces, name)));
                }
            }
            (_, ".branchtargets") => self.table = rest.to_vec(),
            ("", _) => {}
            ("bra" | "brx" | "ret" | "exit" | "trap", _) => {
                let mut labels = rest.to_vec();
                if let ("brx", [index, ..]) = (name, rest) {
                    let index = self.register(index);
                    self.open.conditions.push(index);
                    labels = std::mem::take(&mut self.table);
                }
                let jump = |label| (self.blocks.len(), label, self.braces.clone());
                self.jumps.extend(labels.into_iter().map(jump));
                self.open.conditions.extend(guard);
                self.end_block(guard.is_some());
            }
            _ => {
                let mut instruction = self.instruction(opcode, name, rest);
                instruction.reads.extend(guard);
                self.open.instructions.push(instruction);
            }
        }
    }

    /// The first operand is the result, unless it is an address or a barrier's number.
    fn instruction(&mut self, opcode: &'a str, name: &'a str, rest: &[&'a str]) -> Instruction<'a> {
        let (mut operands, mut reads, mut writes) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_result = !matches!(name, "bar" | "barrier") || opcode.contains(".red");
        let mut in_vector = false;
        for &token in rest {
            match token.as_bytes()[0] {
                b'{' | b'(' => in_vector = true,
                b'}' | b')' => in_vector = false,
                b',' => is_result &= in_vector,
                b'[' | b']' => is_result = false,
                b'0'..=b'9' | b'-' => operands.push(Operand::Other(token)),
                _ if matches!(token, "%tid.x" | "%tid.y" | "%tid.z" | "%laneid" | "_") => {
                    operands.push(Operand::Other(token));
                }
                _ => {
                    let register = self.register(token);
                    operands.push(Operand::Register(register));
                    if is_result { &mut writes } else { &mut reads }.push(register);
                }
            }
        }
        Instruction {
            opcode,
            name,
            operands,
            reads,
            writes,
        }
    }

    /// A symbol counts as a register that nothing writes.
    fn register(&mut self, name: &'a str) -> usize {
        let local = self.locals.iter().rfind(|(_, local)| *local == name);
        let next = self.registers.len();
        *self
            .registers
            .entry(local.copied().unwrap_or((0, name)))
            .or_insert(next)
    }

    fn end_block(&mut self, falls_through: bool) {
        if falls_through {
            self.open.successors.push(self.blocks.len() + 1);
        }
        self.blocks.push(std::mem::take(&mut self.open));
    }
}
