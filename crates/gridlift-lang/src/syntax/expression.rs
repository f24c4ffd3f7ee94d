//! Parses expressions, by precedence climbing.

use super::lexer::{Token, TokenKind};
use super::parser::{Nest, Parser};
use super::{Argument, Infix, Node, NodeId, NodeKind};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::notation::Level;

impl Parser<'_, '_> {
    pub fn expression(&mut self) -> Result<NodeId> {
        self.tighter_than(None)
    }

    /// The arguments in parentheses at the cursor, if there are any.
    pub fn options(&mut self) -> Result<Vec<Argument>> {
        if self.peek().text == "(" { self.enclosed(")", Self::argument) } else { Ok(Vec::new()) }
    }

    fn node(&mut self, start: Span, kind: NodeKind) -> NodeId {
        let span = self.since(start);
        self.files.tree.nodes.push(Node { kind, span });
        NodeId(self.files.tree.nodes.len() - 1)
    }

    fn infix(&self) -> Option<Infix> {
        let token = self.peek();
        Infix::ALL.iter().find(|(_, symbol, _)| *symbol == token.text).map(|entry| entry.0)
    }

    fn tighter_than(&mut self, outer: Option<Level>) -> Result<NodeId> {
        let start = self.peek().span;
        let mut left = self.prefixed()?;
        while let Some(op) = self.infix().filter(|op| Some(op.level()) > outer) {
            self.next();
            let right = self.tighter_than(Some(op.level()))?;
            if op.level() == Level::Comparison && self.infix().map(Infix::level) == Some(Level::Comparison) {
                return Err(Diagnostic::new(self.peek().span, "comparisons cannot be chained")
                    .help("write `a < b && b < c`"));
            }
            left = self.node(start, NodeKind::Infix(op, left, right));
        }
        Ok(left)
    }

    /// `-a^b^c` is `-(a^(b^c))`, and an exponent may have a sign.
    fn prefixed(&mut self) -> Result<NodeId> {
        let start = self.peek().span;
        let kind = match self.peek().text {
            "-" => NodeKind::Negate(self.operand()?),
            "!" => NodeKind::Not(self.operand()?),
            _ => match self.postfixed()? {
                base if self.peek().text == "^" => NodeKind::Infix(Infix::Pow, base, self.operand()?),
                alone => return Ok(alone),
            },
        };
        Ok(self.node(start, kind))
    }

    /// What follows the operator at the cursor.
    fn operand(&mut self) -> Result<NodeId> {
        self.nested(Nest::Operators, |parser| {
            parser.next();
            parser.prefixed()
        })
    }

    fn postfixed(&mut self) -> Result<NodeId> {
        let start = self.peek().span;
        let mut inner = self.atom()?;
        loop {
            let kind = if self.eat(".") {
                NodeKind::Member(inner, self.name()?, self.options()?)
            } else if self.peek().text == "[" {
                NodeKind::Bracket(inner, self.enclosed("]", Self::argument)?)
            } else {
                return Ok(inner);
            };
            inner = self.node(start, kind);
        }
    }

    fn atom(&mut self) -> Result<NodeId> {
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (TokenKind::Number, _) => number(self.next())?,
            (TokenKind::Word, _) if self.ahead(1).text == "(" => {
                NodeKind::Call(self.name()?, self.options()?)
            }
            (TokenKind::Word, _) => NodeKind::Name(self.name()?),
            (_, "[") => NodeKind::List(self.enclosed("]", Self::expression)?),
            (_, "(") => {
                return self.nested(Nest::Brackets, |parser| {
                    parser.next();
                    let inner = parser.expression()?;
                    parser.expect(")").map(|()| inner)
                });
            }
            _ => return Err(self.expected("an expression")),
        };
        Ok(self.node(token.span, kind))
    }

    fn argument(&mut self) -> Result<Argument> {
        let name = if self.ahead(1).text == "=" { Some(self.name()?) } else { None };
        self.at += usize::from(name.is_some());
        Ok(Argument { name, value: self.expression()? })
    }
}

fn number(token: Token) -> Result<NodeKind> {
    let digits = token.text.replace('_', "");
    if let Ok(integer) = digits.parse() {
        return Ok(NodeKind::Integer(integer));
    }
    match digits.parse::<f64>() {
        Ok(real) if real.is_infinite() => {
            Err(Diagnostic::new(token.span, "this number is too large for an f64"))
        }
        Ok(real) if !digits.ends_with('.') => Ok(NodeKind::Real(real)),
        _ => Err(Diagnostic::new(token.span, format!("`{}` is not a number", token.text)).help(
            "numbers are decimal, without suffixes, with digits on both sides of a point: `2`, `0.5`, `1e-3`",
        )),
    }
}
