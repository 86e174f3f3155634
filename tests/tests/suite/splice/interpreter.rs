//! Runs straight PTX for one thread, as the ISA's manual defines it. It knows the instructions of a
//! formula's operations, and panics at any other, and at a register that is undeclared, unset or of
//! another width. Approximate instructions are computed exactly.

use std::collections::HashMap;

/// Statements, in nested scopes of which the outermost is number 0.
pub struct Code {
    statements: Vec<Statement>,
    scopes: Vec<Scope>,
}

struct Statement {
    scope: usize,
    /// The guard if there is one, the opcode, and the operands. A vector's halves are two of them.
    words: Vec<String>,
}

#[derive(Default)]
struct Scope {
    parent: Option<usize>,
    /// As `%r<8>` or `low`, each with its width in bits.
    registers: Vec<(String, u32)>,
    labels: HashMap<String, usize>,
}

impl Code {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().map(|line| line.split("//").next().unwrap());
        let text = lines.collect::<Vec<_>>().join(" ");
        let (mut statements, mut scopes) = (Vec::new(), vec![Scope::default()]);
        let (mut scope, mut rest) = (0, text.trim());
        while !rest.is_empty() {
            let end = match rest.as_bytes()[0] {
                b'{' | b'}' => 0,
                _ => rest.find([';', ':']).expect("a statement ends"),
            };
            let words = rest[..end].split([' ', '\t', ',', '{', '}']);
            let words = words.filter(|word| !word.is_empty());
            let mut words: Vec<_> = words.map(String::from).collect();
            match rest.as_bytes()[end] {
                b'{' => {
                    scopes.push(Scope {
                        parent: Some(scope),
                        ..Scope::default()
                    });
                    scope = scopes.len() - 1;
                }
                b'}' => scope = scopes[scope].parent.expect("a brace is open"),
                b':' => {
                    assert_eq!(words.len(), 1, "{words:?} is no label");
                    let earlier = (scopes[scope].labels).insert(words.remove(0), statements.len());
                    assert_eq!(earlier, None, "a label is defined twice");
                }
                _ if words[0] == ".reg" => {
                    let width = width_of(&words[1][1..]);
                    let names = words.drain(2..).map(|name| (name, width));
                    scopes[scope].registers.extend(names);
                }
                _ => statements.push(Statement { scope, words }),
            }
            rest = rest[end + 1..].trim_start();
        }
        assert_eq!(scope, 0, "a brace is left open");
        Self { statements, scopes }
    }

    /// Runs with these registers of the outermost scope set, and gives all that are set there at the end.
    pub fn run<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> HashMap<&'a str, u64> {
        let inputs = inputs.into_iter().map(|(name, bits)| ((0, name), bits));
        let mut thread = Thread {
            code: self,
            registers: inputs.collect(),
            scope: 0,
            next: 0,
        };
        let mut steps = 0;
        while let Some(statement) = self.statements.get(thread.next) {
            steps += 1;
            assert!(steps < 1_000_000, "it does not end");
            (thread.scope, thread.next) = (statement.scope, thread.next + 1);
            let words: Vec<_> = statement.words.iter().map(String::as_str).collect();
            thread.execute(&words);
        }
        let outermost = (thread.registers.into_iter()).filter(|((scope, _), _)| *scope == 0);
        outermost.map(|((_, name), bits)| (name, bits)).collect()
    }
}

struct Thread<'a> {
    code: &'a Code,
    /// By the scope that declares each, and its name.
    registers: HashMap<(usize, &'a str), u64>,
    scope: usize,
    next: usize,
}

impl<'a> Thread<'a> {
    fn execute(&mut self, words: &[&'a str]) {
        if let Some(guard) = words[0].strip_prefix('@') {
            let name = guard.trim_start_matches('!');
            if (self.read(name, "pred") != 0) == (name == guard) {
                self.execute(&words[1..]);
            }
            return;
        }
        let (operation, kind) = words[0].rsplit_once('.').unwrap_or((words[0], ""));
        match (operation, &words[1..]) {
            ("bra", &[label]) => {
                self.next = self.look_up(label, |it| it.labels.get(label).copied()).1
            }
            // The declarations tell which side is the vector.
            ("mov", &[whole, low, high]) if kind == "b64" && self.declared(whole).1 == 64 => {
                let bits = self.read(low, "b32") | self.read(high, "b32") << 32;
                self.write(whole, kind, bits);
            }
            ("mov", &[low, high, whole]) if kind == "b64" => {
                let bits = self.read(whole, kind);
                self.write(low, "b32", bits);
                self.write(high, "b32", bits >> 32);
            }
            (_, [result, operands @ ..]) => {
                let kind_of = |place| match (operation, place) {
                    ("selp", 2) => "pred",
                    ("shl" | "shr", 1) => "u32",
                    _ => kind,
                };
                let operands = operands.iter().enumerate();
                let values = operands.map(|(place, operand)| self.read(operand, kind_of(place)));
                let bits = compute(operation, kind, &values.collect::<Vec<_>>());
                let kind = match operation.split('.').collect::<Vec<_>>()[..] {
                    ["setp", _] => "pred",
                    ["cvt", .., to] => to,
                    _ => kind,
                };
                let bits = bits.unwrap_or_else(|| panic!("{words:?} is unknown"));
                self.write(result, kind, bits);
            }
            _ => panic!("{words:?} is unknown"),
        }
    }

    fn read(&self, operand: &str, kind: &str) -> u64 {
        let width = width_of(kind);
        let hexadecimal = |digits| u64::from_str_radix(digits, 16).unwrap();
        let bits = match (operand.split_at_checked(2), operand.parse::<i64>()) {
            (_, Ok(number)) => number as u64 & mask(width),
            (Some(("0x", digits)), _) => hexadecimal(digits),
            (Some(("0f", digits)), _) if width == 32 => hexadecimal(digits),
            (Some(("0d", digits)), _) if width == 64 => hexadecimal(digits),
            _ => {
                let found = self.registers.get(&(self.owner(operand, width), operand));
                *found.unwrap_or_else(|| panic!("{operand} is unset"))
            }
        };
        assert!(bits <= mask(width), "{operand} is too wide for {kind}");
        bits
    }

    fn write(&mut self, name: &'a str, kind: &str, bits: u64) {
        let width = width_of(kind);
        let place = (self.owner(name, width), name);
        self.registers.insert(place, bits & mask(width));
    }

    fn owner(&self, name: &str, width: u32) -> usize {
        let (scope, declared) = self.declared(name);
        assert_eq!(declared, width, "the width of {name}");
        scope
    }

    /// A register's scope and width.
    fn declared(&self, name: &str) -> (usize, u32) {
        let declares = |declaration: &str| match declaration.split_once('<') {
            Some((stem, count)) => (name.strip_prefix(stem))
                .and_then(|number| number.parse::<u32>().ok())
                .is_some_and(|number| number < count.trim_end_matches('>').parse().unwrap()),
            None => declaration == name,
        };
        self.look_up(name, |scope| {
            let found = scope.registers.iter().find(|(it, _)| declares(it));
            found.map(|&(_, width)| width)
        })
    }

    /// In the innermost scope that has it.
    fn look_up<T>(&self, name: &str, find: impl Fn(&Scope) -> Option<T>) -> (usize, T) {
        let scopes = &self.code.scopes;
        std::iter::successors(Some(self.scope), |&scope| scopes[scope].parent)
            .find_map(|scope| Some((scope, find(&scopes[scope])?)))
            .unwrap_or_else(|| panic!("{name} is undeclared"))
    }
}

fn width_of(kind: &str) -> u32 {
    match kind {
        "pred" => 1,
        _ => kind[1..].parse().expect("a type has a width"),
    }
}

fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// `kind` is the opcode's last part, and `operation` the rest.
fn compute(operation: &str, kind: &str, values: &[u64]) -> Option<u64> {
    macro_rules! of_floats {
        ($float:ident, $same:literal) => {{
            let floats = values.iter().map(|&bits| $float::from_bits(bits as _));
            let value = match (operation, &floats.collect::<Vec<_>>()[..]) {
                ("add.rn", [a, b]) => a + b,
                ("sub.rn", [a, b]) => a - b,
                ("mul.rn", [a, b]) => a * b,
                ("div.rn", [a, b]) => a / b,
                ("fma.rn", &[a, b, c]) => a.mul_add(b, c),
                ("min", &[a, b]) => a.min(b),
                ("neg", [a]) => -a,
                ("abs", [a]) => a.abs(),
                ("sqrt.rn", [a]) => a.sqrt(),
                ("rcp.rn" | "rcp.approx.ftz", [a]) => a.recip(),
                ("rsqrt.approx.ftz", [a]) => a.sqrt().recip(),
                ("ex2.approx.ftz", [a]) => a.exp2(),
                ($same, [a]) => a.floor(),
                ("cvt.f64", &[a]) => return Some(f64::from(a).to_bits()),
                ("cvt.rn.f32", &[a]) => return Some((f64::from(a) as f32).to_bits().into()),
                (_, [a, b]) => return compare(operation, a.partial_cmp(b)),
                _ => return None,
            };
            value.to_bits().into()
        }};
    }
    let unused = 64 - width_of(kind);
    let signed = |bits: u64| (bits << unused) as i64 >> unused;
    Some(match (operation, kind, values) {
        ("mov", _, &[a]) | ("cvt.u32", "u64", &[a]) => a,
        ("selp", _, &[yes, no, condition]) => [no, yes][condition as usize],
        (_, "f32", _) => of_floats!(f32, "cvt.rmi.f32"),
        (_, "f64", _) => of_floats!(f64, "cvt.rmi.f64"),
        ("add", _, &[a, b]) => a.wrapping_add(b),
        ("and", _, [a, b]) => a & b,
        ("or", _, [a, b]) => a | b,
        ("xor", _, [a, b]) => a ^ b,
        ("shl", _, &[a, by]) => a.unbounded_shl(by as u32),
        ("shr", "u32" | "u64", &[a, by]) => a.unbounded_shr(by as u32),
        (_, "s32" | "s64", &[a, b]) => compare(operation, signed(a).partial_cmp(&signed(b)))?,
        (_, _, [a, b]) => compare(operation, a.partial_cmp(b))?,
        _ => return None,
    })
}

/// With a NaN, only the relations that end in `u`, for unordered, hold.
fn compare(operation: &str, order: Option<std::cmp::Ordering>) -> Option<u64> {
    let relation = operation.strip_prefix("setp.")?;
    let holds = match relation.trim_end_matches('u') {
        "eq" => std::cmp::Ordering::is_eq,
        "ne" => std::cmp::Ordering::is_ne,
        "lt" => std::cmp::Ordering::is_lt,
        "le" => std::cmp::Ordering::is_le,
        "gt" => std::cmp::Ordering::is_gt,
        "ge" => std::cmp::Ordering::is_ge,
        "num" => |_| true,
        _ => return None,
    };
    Some(order.map_or(relation.ends_with('u'), holds).into())
}

#[test]
fn the_interpreter_refuses_what_the_assembler_would_or_leaves_undefined() {
    for (text, complaint) in [
        ("popc.b32 %r1, 1;", "unknown"),
        ("mov.b32 %r1, %r0;", "%r0 is unset"),
        ("mov.b32 %r2, 1;", "%r2 is undeclared"),
        ("mov.b64 %r1, 1;", "the width of %r1"),
        ("mov.b32 %r1, 0x100000000;", "too wide"),
        (
            "{ .reg .b32 %r<2>; mov.b32 %r0, 1; } mov.b32 %r1, %r0;",
            "%r0 is unset",
        ),
        ("{ A: } bra A;", "A is undeclared"),
        ("A: A:", "defined twice"),
    ] {
        let run = || drop(Code::parse(&format!(".reg .b32 %r<2>; {text}")).run([]));
        let panic = std::panic::catch_unwind(run).unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.contains(complaint), "{message}");
    }
}
