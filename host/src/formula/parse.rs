//! The grammar of formulas.

use std::cell::RefCell;

use tuplewise_gpu::ops::formula::Operation;

use super::names::nearest;
use crate::{Error, Result};

const MOST_CHARACTERS: usize = 4096;
/// Of parentheses. Nothing else makes the parser recurse, and nothing that follows it does at all.
const DEEPEST: usize = 64;
pub(super) const QUOTES: [char; 2] = ['"', '\''];
pub(super) const LONG_INTEGER: &str =
    "f64 cannot hold this integer exactly; to have it rounded, end it with a point";

/// By name: the operation for the fewest arguments, and that for more if it takes more.
const FUNCTIONS: [(&str, Operation, Option<Operation>); 22] = [
    ("sqrt", Operation::Sqrt, None),
    ("exp", Operation::Exp, None),
    ("log", Operation::Log, None),
    ("log2", Operation::Log2, None),
    ("log10", Operation::Log10, None),
    ("sin", Operation::Sin, None),
    ("cos", Operation::Cos, None),
    ("asin", Operation::Asin, None),
    ("acos", Operation::Acos, None),
    ("atan2", Operation::Atan2, None),
    ("tanh", Operation::Tanh, None),
    ("erf", Operation::Erf, None),
    ("erfc", Operation::Erfc, None),
    ("abs", Operation::Abs, None),
    ("floor", Operation::Floor, None),
    ("ceil", Operation::Ceil, None),
    ("round", Operation::Round, None),
    ("min", Operation::Min, Some(Operation::Min)),
    ("max", Operation::Max, Some(Operation::Max)),
    ("pow", Operation::Power, None),
    ("if", Operation::If, None),
    ("near", Operation::Near, Some(Operation::Within)),
];

pub(super) struct Tree {
    pub text: String,
    /// Each with its place in the text. A node comes after its arguments, so the last is the root.
    pub nodes: Vec<(Node, usize)>,
}

#[derive(Clone)]
pub(super) enum Node {
    Number(f64),
    /// One that `f64` cannot hold, so that only an exact comparison can take it.
    LongInteger,
    Name(String),
    /// What stood between quotes.
    Word(String),
    Apply(Operation, Vec<usize>),
}

impl Tree {
    pub fn parse(text: &str) -> Result<Self> {
        let mut tree = Self {
            text: text.into(),
            nodes: Vec::new(),
        };
        tree.check_size()?;
        let builder = Builder::default();
        let parsed = grammar::formula(text, &builder);
        if let Some((problem, place)) = builder.mistake.into_inner() {
            return Err(tree.mistake(place, problem));
        }
        if let Err(error) = parsed {
            let place = error.location.offset;
            let expected: Vec<_> = error.expected.tokens().collect();
            return Err(tree.mistake(place, explain(&text[place..], &expected)));
        }
        tree.nodes = builder.nodes.into_inner();
        Ok(tree)
    }

    pub fn mistake(&self, place: usize, problem: String) -> Error {
        Error::InvalidFormula {
            problem,
            formula: self.text.clone(),
            place,
        }
    }

    /// For each node, whether it is or lies below an argument that `marks` picks, or below a root that
    /// `is_marked`. `marks` takes an operation, its arguments, and the position of one.
    pub fn marked(
        &self,
        is_marked: bool,
        marks: impl Fn(Operation, &[usize], usize) -> bool,
    ) -> Vec<bool> {
        let mut marked = vec![is_marked; self.nodes.len()];
        for (number, (node, _)) in self.nodes.iter().enumerate().rev() {
            if let Node::Apply(operation, arguments) = node {
                for (position, &argument) in arguments.iter().enumerate() {
                    marked[argument] |= marked[number] || marks(*operation, arguments, position);
                }
            }
        }
        marked
    }

    /// Whether a node is a whole number as it is written, with or without a minus.
    pub fn is_whole_number(&self, mut node: usize) -> bool {
        if let Node::Apply(Operation::Negate, arguments) = &self.nodes[node].0 {
            node = arguments[0];
        }
        matches!(self.nodes[node].0, Node::Number(value) if value.fract() == 0.0)
    }

    fn check_size(&self) -> Result<()> {
        let (mut depth, mut quote) = (0_usize, None);
        for (count, (place, letter)) in self.text.char_indices().enumerate() {
            match (quote, letter) {
                (None, '(') => depth += 1,
                (None, ')') => depth = depth.saturating_sub(1),
                (None, _) if QUOTES.contains(&letter) => quote = Some(letter),
                _ => quote = quote.filter(|&quote| quote != letter),
            }
            let problem = if count == MOST_CHARACTERS {
                format!("a formula can have at most {MOST_CHARACTERS} characters")
            } else if depth > DEEPEST {
                format!("parentheses can nest at most {DEEPEST} deep")
            } else {
                continue;
            };
            return Err(self.mistake(place, problem));
        }
        Ok(())
    }
}

/// Why the parser stopped before `rest`.
fn explain(rest: &str, expected: &[&str]) -> String {
    let word: String = rest
        .chars()
        .take_while(|letter| letter.is_alphabetic())
        .collect();
    let wants_value = expected.contains(&"a value");
    let hint = match (rest.chars().next(), word.to_lowercase().as_str()) {
        (Some('='), _) => "; the comparisons are <, <=, >, >=, == and !=",
        (Some('&'), _) | (_, "and") => "; `and` is written &&",
        (Some('|'), _) | (_, "or") => "; `or` is written ||, and a magnitude abs(x)",
        (Some('\u{201c}' | '\u{2018}' | '\u{201e}' | '`'), _) => {
            "; a word goes between plain quotes, \" or '"
        }
        (Some(','), _) if !wants_value => "; a decimal has a point",
        (Some(letter), _) if !wants_value && (letter.is_alphanumeric() || letter == '(') => {
            "; a product needs its *"
        }
        _ => "",
    };
    let wanted = if wants_value {
        "a number, a name or `(`"
    } else if expected.contains(&"`)`") {
        "an operator or `)`"
    } else {
        "an operator"
    };
    match rest.chars().next() {
        Some(letter) => format!("expected {wanted}, and found {letter:?}{hint}"),
        None => format!("expected {wanted}, and the formula ends"),
    }
}

#[derive(Default)]
struct Builder {
    nodes: RefCell<Vec<(Node, usize)>>,
    /// The first that the grammar does not catch, and its place.
    mistake: RefCell<Option<(String, usize)>>,
}

/// An operator, its place, and the operand after it.
type Link = (Operation, usize, usize);
/// The same for a comparison, and whether its operands change places.
type Comparison = (Link, bool);
/// `-` and `!` before an operand, and their places.
type Prefixes = Vec<(Operation, usize)>;

impl Builder {
    fn push(&self, node: Node, place: usize) -> usize {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push((node, place));
        nodes.len() - 1
    }

    fn apply(&self, operation: Operation, arguments: &[usize], place: usize) -> usize {
        self.push(Node::Apply(operation, arguments.into()), place)
    }

    fn refuse(&self, problem: String, place: usize) -> usize {
        self.mistake.borrow_mut().get_or_insert((problem, place));
        self.push(Node::Number(0.0), place)
    }

    fn number(&self, digits: &str, place: usize) -> usize {
        match digits.parse::<f64>() {
            Ok(value)
                if digits
                    .parse::<u128>()
                    .is_ok_and(|whole| whole != value as u128) =>
            {
                self.push(Node::LongInteger, place)
            }
            Ok(value) if value.is_finite() => self.push(Node::Number(value), place),
            _ => self.refuse("this number is too large for f64".into(), place),
        }
    }

    fn left_to_right(&self, first: usize, links: Vec<Link>) -> usize {
        let link =
            |left, (operation, place, right): Link| self.apply(operation, &[left, right], place);
        links.into_iter().fold(first, link)
    }

    /// `a < b <= c` is `a < b && b <= c`.
    fn chain(&self, mut left: usize, comparisons: Vec<Comparison>) -> usize {
        let mut all = None;
        for ((operation, place, right), is_turned) in comparisons {
            let operands = if is_turned {
                [right, left]
            } else {
                [left, right]
            };
            let holds = self.apply(operation, &operands, place);
            all = Some(all.map_or(holds, |all| {
                self.apply(Operation::And, &[all, holds], place)
            }));
            left = right;
        }
        all.unwrap_or(left)
    }

    /// `-a ^ -b ^ c` is `-(a ^ -(b ^ c))`.
    fn tower(&self, levels: Vec<(Prefixes, usize, usize)>) -> usize {
        let level = |exponent: Option<usize>, (prefixes, base, place): (Prefixes, usize, usize)| {
            let power = exponent.map_or(base, |exponent| {
                self.apply(Operation::Power, &[base, exponent], place)
            });
            let prefix = |operand, (operation, place)| self.apply(operation, &[operand], place);
            Some(prefixes.into_iter().rfold(power, prefix))
        };
        levels
            .into_iter()
            .rfold(None, level)
            .expect("there is a base")
    }

    fn call(&self, name: &str, arguments: Vec<usize>, place: usize) -> usize {
        let found = FUNCTIONS
            .iter()
            .find(|(known, ..)| known.eq_ignore_ascii_case(name));
        let Some(&(name, operation, longer)) = found else {
            let known = FUNCTIONS.map(|(known, ..)| known.to_owned());
            let nearest = if name == "ln" {
                "log".into()
            } else {
                nearest(name, known)
            };
            return self.refuse(
                format!("there is no function `{name}`; the nearest name is `{nearest}`"),
                place,
            );
        };
        let (count, fewest) = (arguments.len(), operation.arguments());
        match longer {
            _ if count == fewest => self.apply(operation, &arguments, place),
            Some(longer) if count == longer.arguments() => self.apply(longer, &arguments, place),
            Some(longer) if longer == operation && count > fewest => {
                let links = arguments[1..].iter().map(|&next| (operation, place, next));
                self.left_to_right(arguments[0], links.collect())
            }
            _ => {
                let takes = match longer {
                    None if fewest == 1 => "1 argument".into(),
                    None => format!("{fewest} arguments"),
                    Some(longer) if longer == operation => format!("{fewest} or more arguments"),
                    Some(longer) => format!("{fewest} or {} arguments", longer.arguments()),
                };
                self.refuse(format!("`{name}` takes {takes}, and has {count}"), place)
            }
        }
    }
}

peg::parser! {
    grammar grammar(tree: &Builder) for str {
        pub rule formula() = _ either() {}

        rule either() -> usize = first:both() links:link(<"||" { Operation::Or }>, <both()>)* {
            tree.left_to_right(first, links)
        }

        rule both() -> usize = first:comparison() links:link(<"&&" { Operation::And }>, <comparison()>)* {
            tree.left_to_right(first, links)
        }

        rule comparison() -> usize = place:position!() not:(&"!" {})? first:sum() rest:compared()* {
            if not.is_some() && !rest.is_empty() {
                tree.refuse("write !(a < b) or (!a) < b, as languages differ on this".into(), place)
            } else {
                tree.chain(first, rest)
            }
        }

        rule compared() -> Comparison
            = link:link(<">=" { Operation::AtMost } / ">" { Operation::Less }>, <sum()>) { (link, true) }
            / link:link(<other_comparison()>, <sum()>) { (link, false) }

        rule other_comparison() -> Operation
            = "<=" { Operation::AtMost } / "<" { Operation::Less }
            / "==" { Operation::Equal } / "!=" { Operation::Unequal }

        rule sum() -> usize = first:product() links:link(<"+" { Operation::Add } / minus() { Operation::Subtract }>, <product()>)* {
            tree.left_to_right(first, links)
        }

        rule product() -> usize = first:tower() links:link(<factor_sign()>, <tower()>)* {
            tree.left_to_right(first, links)
        }

        rule factor_sign() -> Operation
            = "*" !"*" { Operation::Multiply } / "/" { Operation::Divide } / "%" { Operation::Modulo }

        rule tower() -> usize = levels:level() ++ (("^" / "**") _) { tree.tower(levels) }

        rule level() -> (Prefixes, usize, usize) = prefixes:prefix()* base:value() _ place:position!() {
            (prefixes.into_iter().flatten().collect(), base, place)
        }

        rule prefix() -> Option<(Operation, usize)>
            = place:position!() operation:(minus() { Some(Operation::Negate) } / "!" { Some(Operation::Not) } / "+" { None }) _ {
                operation.map(|operation| (operation, place))
            }

        rule value() -> usize
            = place:position!() digits:number() { tree.number(digits, place) }
            / place:position!() name:name() _ arguments:("(" _ all:either() ** ("," _) close() { all })? {
                match arguments {
                    Some(arguments) => tree.call(name, arguments, place),
                    None => tree.push(Node::Name(name.into()), place),
                }
            }
            / place:position!() word:word() { tree.push(Node::Word(word.into()), place) }
            / place:position!() quiet! { ['"' | '\''] [_]* } { tree.refuse("this quote is never closed".into(), place) }
            / "(" _ inner:either() close() { inner }
            / expected!("a value")

        rule link(operator: rule<Operation>, operand: rule<usize>) -> Link
            = place:position!() operation:operator() _ right:operand() { (operation, place, right) }

        rule close() = ")" / expected!("`)`")
        // The second is what text copied from a paper has.
        rule minus() = "-" / "\u{2212}"
        rule digits() = ['0'..='9']+
        rule number() -> &'input str
            = quiet! { $((digits() ("." digits()?)? / "." digits()) (['e' | 'E'] ['+' | '-']? digits())?) }
        rule name() -> &'input str
            = quiet! { $([c if c.is_alphabetic() || c == '_'] [c if c.is_alphanumeric() || c == '_']*) }
        rule word() -> &'input str
            = quiet! { "\"" word:$([^ '"']*) "\"" { word } / "'" word:$([^ '\'']*) "'" { word } }
        rule _ = quiet! { [c if c.is_whitespace()]* }
    }
}
