//! Parses files, blocks and statements.

use super::lexer::TokenKind;
use super::parser::{Nest, Parser};
use super::{Assignment, Extent, Range, Statement, StatementKind};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::Direction;

const KEYWORDS: [&str; 14] = [
    "grid", "axis", "const", "let", "region", "boundary", "use", "solve", "inject", "sample", "on", "for",
    "if", "repeat",
];

impl Parser<'_, '_> {
    pub fn file(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        while self.peek().kind != TokenKind::End {
            if self.keyword("use") {
                statements.extend(self.used_file()?);
            } else {
                statements.extend(self.item()?);
            }
        }
        Ok(statements)
    }

    /// Takes `word` unless it is being declared or assigned: no keyword is reserved.
    pub fn keyword(&mut self, word: &str) -> bool {
        ![",", ":", "[", ".", "=", "+=", "-=", "*="].contains(&self.ahead(1).text) && self.eat(word)
    }

    pub fn extent(&mut self) -> Result<Extent> {
        if self.ahead(1).text != "in" {
            return self.name().map(Extent::Named);
        }
        let axis = self.name()?;
        self.next();
        self.range(axis).map(Extent::Range)
    }

    fn used_file(&mut self) -> Result<Vec<Statement>> {
        if self.peek().kind != TokenKind::String {
            return Err(self.expected("a file name in quotes"));
        }
        let path = self.next();
        self.expect(";")?;
        self.files.include(path.text.trim_matches('"'), path.span)
    }

    /// A statement, or a declaration, which goes straight into the tree.
    fn item(&mut self) -> Result<Option<Statement>> {
        if self.eat(";") {
            return Ok(None);
        }
        let Some(declaration) = self.declaration()? else { return self.statement().map(Some) };
        self.files.tree.declarations.push(declaration);
        Ok(None)
    }

    fn block(&mut self) -> Result<Vec<Statement>> {
        self.nested(Nest::Blocks, |parser| {
            let open = parser.peek().span;
            parser.expect("{")?;
            let mut body = Vec::new();
            while !parser.eat("}") {
                if parser.peek().kind == TokenKind::End {
                    return Err(Diagnostic::new(open, "this block is never closed").help("add `}`"));
                }
                body.extend(parser.item()?);
            }
            Ok(body)
        })
    }

    fn statement(&mut self) -> Result<Statement> {
        let start = self.peek().span;
        if self.keyword("on") {
            let extents = self.separated(Self::extent)?;
            Ok(Statement {
                span: self.since(start),
                kind: StatementKind::On { extents, body: self.block()? },
            })
        } else if self.keyword("for") {
            self.for_loop(start)
        } else if self.keyword("if") {
            self.conditional(start)
        } else if self.keyword("repeat") {
            let count = self.expression()?;
            let (span, body) = (self.since(start), self.block()?);
            let until = if self.keyword("until") { Some(self.expression()?) } else { None };
            until.map_or(Ok(()), |_| self.expect(";"))?;
            Ok(Statement { span, kind: StatementKind::Repeat { count, body, until } })
        } else {
            let kind = self.update()?;
            let span = self.since(start);
            self.expect(";")?;
            Ok(Statement { span, kind })
        }
    }

    fn update(&mut self) -> Result<StatementKind> {
        let first = self.peek();
        if self.keyword("solve") {
            let target = self.expression()?;
            self.expect(":").map_err(|error| error.help("write `solve u[t+1]: left = right;`"))?;
            let left = self.expression()?;
            self.expect("=")?;
            Ok(StatementKind::Solve { target, left, right: self.expression()? })
        } else if self.keyword("inject") {
            let targets = self.separated(Self::expression)?;
            let targets = self.short(targets, "targets", first.span)?;
            let how = self.assignment(&[Assignment::Add, Assignment::Sub])?;
            Ok(StatementKind::Inject { targets, how, value: self.expression()? })
        } else if self.keyword("sample") {
            let target = self.expression()?;
            self.expect("=")?;
            Ok(StatementKind::Sample { target, value: self.expression()? })
        } else if self.keyword("use") {
            Err(Diagnostic::new(first.span, "`use` cannot be inside a block")
                .help("move it to the top of the file"))
        } else if first.kind == TokenKind::Word && self.ahead(1).kind == TokenKind::Word {
            Err(Diagnostic::new(first.span, format!("no statement starts with `{}`", first.text))
                .suggest(first.text, KEYWORDS))
        } else {
            let target = self.expression()?;
            let how = self.assignment(&Assignment::ALL)?;
            Ok(StatementKind::Assign { target, how, value: self.expression()? })
        }
    }

    fn assignment(&mut self, allowed: &[Assignment]) -> Result<Assignment> {
        let found = allowed.iter().copied().find(|how| self.eat(how.symbol()));
        found.ok_or_else(|| {
            self.expected(&crate::diagnostic::alternatives(allowed.iter().map(|how| how.symbol())))
        })
    }

    fn conditional(&mut self, start: Span) -> Result<Statement> {
        let condition = self.expression()?;
        let (span, then) = (self.since(start), self.block()?);
        let otherwise = match self.keyword("else") {
            true if self.peek().text == "if" => vec![self.nested(Nest::Blocks, Self::statement)?],
            true => self.block()?,
            false => Vec::new(),
        };
        Ok(Statement { span, kind: StatementKind::If { condition, then, otherwise } })
    }

    fn for_loop(&mut self, start: Span) -> Result<Statement> {
        let axis = self.name()?;
        if axis.text == "t" {
            if self.peek().text == "in" {
                return Err(self
                    .expected("`{`")
                    .help("write `for t { }`: the caller gives the range of steps"));
            }
            let (direction, span) = (self.direction()?, self.since(start));
            return Ok(Statement { span, kind: StatementKind::TimeLoop { direction, body: self.block()? } });
        }
        self.expect("in")?;
        let (range, direction) = if self.at_enclosed_range() {
            self.next();
            let range = self.range(axis)?;
            self.expect(")")?;
            (range, self.direction()?)
        } else {
            (self.range(axis)?, Direction::Up)
        };
        let span = self.since(start);
        Ok(Statement { span, kind: StatementKind::Sweep { range, direction, body: self.block()? } })
    }

    /// Tells `(a..b)` from `(a)..b`.
    fn at_enclosed_range(&self) -> bool {
        let mut open = 0;
        for token in (0..).map(|distance| self.ahead(distance)) {
            open += i32::from(token.text == "(") - i32::from(token.text == ")");
            if open <= 0 || token.text.starts_with("..") || token.kind == TokenKind::End {
                break;
            }
        }
        open > 0
    }

    fn direction(&mut self) -> Result<Direction> {
        if !self.eat(".") {
            return Ok(Direction::Up);
        }
        ["rev", "(", ")"].into_iter().try_for_each(|text| self.expect(text)).map(|()| Direction::Down)
    }

    fn range(&mut self, axis: super::Name) -> Result<Range> {
        let start = self.expression()?;
        self.expect("..")?;
        Ok(Range { axis, start, end: self.expression()? })
    }
}
