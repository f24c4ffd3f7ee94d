//! Writes expressions with no more parentheses than precedence needs.

use std::fmt::{self, Display};

/// `a, b, c`.
pub(crate) fn commas(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Prefix,
    Power,
    Atom,
}

/// The text of an expression, and the level of its outermost operator.
#[derive(Clone, Debug)]
pub(crate) struct Phrase {
    pub text: String,
    pub level: Level,
}

impl Phrase {
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), level: Level::Atom }
    }

    /// The shortest text that reads back as exactly `value`.
    pub fn number(value: f64) -> Self {
        let digits = format!("{:?}", value.abs());
        let size = Self::atom(digits.strip_suffix(".0").unwrap_or(&digits));
        if value.is_sign_negative() { size.prefixed("-") } else { size }
    }

    pub fn call(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::atom(format!("{name}({})", commas(arguments)))
    }

    pub fn prefixed(self, symbol: &str) -> Self {
        Self { text: format!("{symbol}{}", self.at_least(Level::Prefix)), level: Level::Prefix }
    }

    pub fn infix(self, symbol: &str, level: Level, right: Self) -> Self {
        if level == Level::Power {
            return Self {
                text: self.at_least(Level::Atom) + symbol + &right.at_least(Level::Prefix),
                level,
            };
        }
        let left_binds = self.level > level || (self.level == level && level != Level::Comparison);
        let right_binds = right.level > level;
        let text = self.grouped_unless(left_binds) + " " + symbol + " " + &right.grouped_unless(right_binds);
        Self { text, level }
    }

    /// The text, in parentheses if it binds more loosely than `level`.
    pub fn at_least(self, level: Level) -> String {
        let binds = self.level >= level;
        self.grouped_unless(binds)
    }

    fn grouped_unless(self, binds: bool) -> String {
        if binds { self.text } else { format!("({})", self.text) }
    }
}

impl Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
