//! Random conditions that are full of ties, and their values in fractions of any length.

use std::fmt;

use fastrand::Rng;
use num_bigint::BigInt;

type Fraction = num_rational::Ratio<BigInt>;

#[derive(Clone)]
pub struct Value {
    /// `None` for an infinity or NaN.
    fraction: Option<Fraction>,
    /// 1 or -1, or else the value itself.
    sign: f64,
}

impl Value {
    pub fn decimal((digits, exponent): (i128, i32)) -> Self {
        Self::new(whole(digits) * whole(10).pow(exponent), 0.0)
    }

    pub fn is_true(&self) -> bool {
        self.sign != 0.0
    }

    fn new(fraction: Fraction, zero: f64) -> Self {
        let sign = [-1.0, zero, 1.0][(fraction.cmp(&whole(0)) as i32 + 1) as usize];
        Self {
            fraction: Some(fraction),
            sign,
        }
    }

    fn truth(is_true: bool) -> Self {
        Self::decimal((is_true.into(), 0))
    }

    /// A zero has the sign of what was rounded.
    fn rounded(&self, to_whole: fn(&Fraction) -> Fraction) -> Self {
        match &self.fraction {
            Some(fraction) => Self::new(to_whole(fraction), 0.0 * self.sign),
            None => self.clone(),
        }
    }

    fn with(&self, operator: &str, other: &Self) -> Self {
        let (x, y) = (self.sign, other.sign);
        let order = match (&self.fraction, &other.fraction) {
            (Some(a), Some(b)) => Some(a.cmp(b)),
            _ => x.partial_cmp(&y),
        };
        let sign = match operator {
            "&&" => return Self::truth(self.is_true() && other.is_true()),
            "||" => return Self::truth(self.is_true() || other.is_true()),
            "!=" => return Self::truth(order.is_none_or(|order| order.is_ne())),
            "<" | "<=" | "==" | ">=" | ">" => {
                let sign = order.map(|order| ['<', '=', '>'][(order as i32 + 1) as usize]);
                return Self::truth(sign.is_some_and(|sign| operator.contains(sign)));
            }
            "+" => x + y,
            "-" => x - y,
            "*" => x * y,
            "/" => x / y,
            "%" if x.is_finite() && y.is_infinite() && x != 0.0 => {
                return if x * y > 0.0 { self } else { other }.clone();
            }
            "%" => (x % y).copysign(y),
            _ => unreachable!(),
        };
        let fraction = match (operator, &self.fraction, &other.fraction) {
            _ if !sign.is_finite() => {
                return Self {
                    fraction: None,
                    sign,
                };
            }
            ("+", Some(a), Some(b)) => a + b,
            ("-", Some(a), Some(b)) => a - b,
            ("*", Some(a), Some(b)) => a * b,
            ("/", Some(a), Some(b)) => a / b,
            ("%", Some(a), Some(b)) => a - b * (a / b).floor(),
            _ => whole(0),
        };
        Self::new(fraction, sign)
    }
}

fn whole(value: i128) -> Fraction {
    Fraction::from_integer(value.into())
}

#[derive(Clone)]
pub enum Expression {
    Column(usize),
    Constant(String, Value),
    Binary(&'static str, Box<[Self; 2]>),
    /// Its text has `#` for each argument.
    Call(&'static str, Vec<Self>),
}

impl Expression {
    /// Of the columns `a`, `b` and `c`, which is a small integer, and the parameter `k`, which is 0.3. Some
    /// of its comparisons are ties in the row `tied`.
    pub fn condition(random: &mut Rng, depth: u32, tied: &[Value; 3]) -> Self {
        let inner = |random: &mut Rng| Self::condition(random, depth - 1, tied);
        match if depth == 0 { 9 } else { random.u32(..10) } {
            0 => Self::binary("&&", inner(random), inner(random)),
            1 => Self::binary("||", inner(random), inner(random)),
            2 => Self::Call("(!#)", vec![inner(random)]),
            3 => Self::Call("(sqrt(if(#, 4, 0)) > 1)", vec![inner(random)]),
            4 => Self::binary(
                "&&",
                inner(random),
                Self::Call("(sqrt(#) < 1.5)", vec![Self::Column(2)]),
            ),
            _ => {
                let [x, y, z] = [2, 1, 1].map(|depth| Self::number(random, depth));
                let left = Self::binary("*", Self::binary("+", x.clone(), y.clone()), z.clone());
                let (left, right) = match (random.u32(..5), x.value(tied).fraction) {
                    (0, _) => return Self::Call("(# <= # < #)", vec![y, x, z]),
                    (1, _) => (
                        left,
                        Self::binary(
                            "+",
                            Self::binary("*", x, z.clone()),
                            Self::binary("*", z, y),
                        ),
                    ),
                    (2 | 3, Some(tie)) if tie.numer().bits().max(tie.denom().bits()) < 900 => {
                        let text = format!("({}/{})", tie.numer(), tie.denom());
                        (x, Self::Constant(text, Value::new(tie, 0.0)))
                    }
                    _ => (x, y),
                };
                Self::binary(
                    random.choice(["<", "<=", "==", "!=", ">=", ">"]).unwrap(),
                    left,
                    right,
                )
            }
        }
    }

    fn number(random: &mut Rng, depth: u32) -> Self {
        let inner = |random: &mut Rng| Self::number(random, depth - 1);
        match if depth == 0 {
            random.u32(..4)
        } else {
            random.u32(2..16)
        } {
            0..3 => Self::Column(random.usize(..3)),
            3 if random.u32(..4) == 0 => Self::Constant("k".into(), Value::decimal((3, -1))),
            3 => {
                let (digits, exponent) = (random.i128(0..12), random.i32(-2..=0));
                Self::Constant(
                    format!("{digits}e{exponent}"),
                    Value::decimal((digits, exponent)),
                )
            }
            4..12 => {
                let operator = random.choice(["+", "+", "-", "-", "*", "*", "/", "/", "%"]);
                Self::binary(operator.unwrap(), inner(random), inner(random))
            }
            12 | 13 => {
                let exponent = random.i128(-3..9);
                let constant = Self::Constant(exponent.to_string(), Value::decimal((exponent, 0)));
                let exponent = if random.bool() {
                    constant
                } else {
                    Self::Column(2)
                };
                Self::Call("(#^#)", vec![inner(random), exponent])
            }
            _ => {
                // Which of 0 and -0 is the lesser is left open, so 1 is added.
                let calls = [
                    "(-#)",
                    "abs(#)",
                    "floor(#)",
                    "ceil(#)",
                    "round(#)",
                    "(min(#, #) + 1)",
                    "(max(#, #) + 1)",
                    "if(#, #, #)",
                ];
                let call = random.choice(calls).unwrap();
                Self::Call(call, call.matches('#').map(|_| inner(random)).collect())
            }
        }
    }

    fn binary(operator: &'static str, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    pub fn value(&self, row: &[Value; 3]) -> Value {
        let (call, arguments) = match self {
            Self::Column(column) => return row[*column].clone(),
            Self::Constant(_, value) => return value.clone(),
            Self::Binary(operator, sides) => {
                return sides[0].value(row).with(operator, &sides[1].value(row));
            }
            Self::Call(call, arguments) => (*call, arguments),
        };
        let values = Vec::from_iter(arguments.iter().map(|argument| argument.value(row)));
        let constant = |value| Value::decimal((value, 0));
        let (zero, one) = (constant(0), constant(1));
        match (call, &values[..]) {
            ("(!#)", [x]) => Value::truth(!x.is_true()),
            ("(sqrt(if(#, 4, 0)) > 1)", [x]) => Value::truth(x.is_true()),
            ("(sqrt(#) < 1.5)", [x]) => x.with(">=", &zero).with("&&", &x.with("<=", &constant(2))),
            ("(# <= # < #)", [x, y, z]) => x.with("<=", y).with("&&", &y.with("<", z)),
            ("(-#)", [x]) => x.with("*", &constant(-1)),
            ("abs(#)", [x]) => x.with("*", &constant(1_f64.copysign(x.sign) as i128)),
            ("floor(#)", [x]) => x.rounded(Fraction::floor),
            ("ceil(#)", [x]) => x.rounded(Fraction::ceil),
            ("round(#)", [x]) => x.rounded(|x| match *x.denom() == 2.into() {
                true => (x / whole(2)).round() * whole(2),
                false => x.round(),
            }),
            ("if(#, #, #)", [x, y, z]) => if x.is_true() { y } else { z }.clone(),
            ("(#^#)", [x, n]) => {
                let n: i32 = n.fraction.as_ref().unwrap().to_string().parse().unwrap();
                let power = (0..n.abs()).fold(one.clone(), |power, _| power.with("*", x));
                if n < 0 { one.with("/", &power) } else { power }
            }
            (_, [x, y]) => {
                let order = if call.contains("min") { "<" } else { ">" };
                let is_first = x.sign.is_nan() || x.with(order, y).is_true();
                if is_first { x } else { y }.with("+", &one)
            }
            _ => unreachable!(),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Column(column) => formatter.write_str(["a", "b", "c"][*column]),
            Self::Constant(text, _) => formatter.write_str(text),
            Self::Binary(operator, sides) => {
                write!(formatter, "({} {operator} {})", sides[0], sides[1])
            }
            Self::Call(call, arguments) => {
                let fill =
                    |text: String, argument: &Self| text.replacen('#', &argument.to_string(), 1);
                formatter.write_str(&arguments.iter().fold(call.to_string(), fill))
            }
        }
    }
}
