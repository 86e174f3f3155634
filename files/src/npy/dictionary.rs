//! The Python dictionary in a `.npy` header. No rule is recursive, so nesting cannot exhaust the stack.

/// The type, whether it is column-major, and the shape. Other keys are ignored.
pub(super) fn parse(text: &[u8]) -> Option<(String, bool, Vec<usize>)> {
    let entries = python::dictionary(str::from_utf8(text).ok()?.trim()).ok()?;
    let field = |name: &str| {
        let is_named = |key: &Literal| matches!(key, Literal::Text(key) if key == name);
        entries
            .iter()
            .find(|(key, _)| is_named(key))
            .map(|(_, value)| value)
    };
    match (field("descr")?, field("fortran_order")?, field("shape")?) {
        (Literal::Text(element), Literal::Boolean(order), Literal::Lengths(shape)) => {
            Some((element.clone(), *order, shape.clone()))
        }
        _ => None,
    }
}

enum Literal {
    Text(String),
    Boolean(bool),
    Lengths(Vec<usize>),
    /// A number, bytes or `None`, which only an ignored key can have.
    Other,
}

peg::parser! {
    grammar python() for str {
        pub rule dictionary() -> Vec<(Literal, Literal)>
            = "{" _ entries:(entry() ++ comma()) comma()? _ "}" { entries }

        rule entry() -> (Literal, Literal) = key:literal() _ ":" _ value:literal() { (key, value) }

        rule literal() -> Literal
            = text:text() { Literal::Text(text) }
            / "True" { Literal::Boolean(true) }
            / "False" { Literal::Boolean(false) }
            / "(" _ lengths:lengths() _ ")" { Literal::Lengths(lengths) }
            / ("None" / ['b' | 'B'] text() / number()) { Literal::Other }

        // Without a comma, `(3)` is no tuple.
        rule lengths() -> Vec<usize>
            = lengths:(length() **<2,> comma()) comma()? { lengths }
            / length:length() comma() { vec![length] }
            / { Vec::new() }

        // Python 2 wrote lengths as `2L`.
        rule length() -> usize = ("+" _)* length:integer() (_ "L")? { length }

        rule integer() -> usize
            = "0" ['x' | 'X'] n:digits(16) { n }
            / "0" ['o' | 'O'] n:digits(8) { n }
            / "0" ['b' | 'B'] n:digits(2) { n }
            / digits(10)

        rule digits(radix: u32) -> usize = digits:$(("_"? [c if c.is_digit(radix)])+) {?
            usize::from_str_radix(&digits.replace('_', ""), radix).or(Err("a length"))
        }

        rule number() = (['+' | '-'] _)* ['0'..='9' | '.'] [c if c.is_ascii_alphanumeric() || "._+-".contains(c)]*

        rule text() -> String = quoted('\'') / quoted('"')

        rule quoted(quote: char) -> String
            = [c if c == quote] text:(escape() / [c if c != quote])* [c if c == quote] { String::from_iter(text) }

        // Only a letter's code matters: no key or type that is read has a quote or a control character.
        rule escape() -> char
            = "\\x" c:code(16, 2, 2) { c }
            / "\\u" c:code(16, 4, 4) { c }
            / "\\U" c:code(16, 8, 8) { c }
            / "\\" c:code(8, 1, 3) { c }
            / "\\" [_] { '\\' }

        rule code(radix: u32, least: usize, most: usize) -> char
            = digits:$([c if c.is_digit(radix)]*<{least},{most}>) {?
                u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or("a character")
            }

        rule comma() = _ "," _
        rule _ = [c if c.is_ascii_whitespace()]*
    }
}
