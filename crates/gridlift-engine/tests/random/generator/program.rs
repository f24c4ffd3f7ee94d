//! A generated program, as a tree of text that can be shrunk.

use std::fmt;
use std::ops::Range;

/// A statement.
#[derive(Clone)]
pub enum Line {
    Plain(String),
    /// `head { body } tail`.
    Block(String, Vec<Line>, String),
}

impl Line {
    pub fn block(head: impl Into<String>, body: Vec<Line>) -> Self {
        Self::Block(head.into(), body, String::new())
    }
}

/// How many points the grid has.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// Enough for a few vectors, and so few that the interpreter takes no longer than the compiler.
    Tiny,
    Small,
    /// Enough for threads, blocks and segments, and too many for the interpreter.
    Large,
}

#[derive(Clone)]
pub struct Program {
    /// Also seeds the data.
    pub seed: u64,
    /// The declarations, then the statements.
    pub lines: Vec<Line>,
    /// The length of each named axis.
    pub lengths: Vec<(&'static str, usize)>,
    /// The point count of every sparse function.
    pub points: usize,
    /// For each table, one more than its greatest entry.
    pub tables: Vec<(String, usize)>,
    pub steps: Range<i64>,
    pub size: Size,
}

impl Program {
    /// Every program that has one line, one block's head, one term or one step less.
    pub fn smaller(&self) -> impl Iterator<Item = Self> {
        let fewer_steps = (!self.steps.is_empty())
            .then(|| Self { steps: self.steps.start..self.steps.end - 1, ..self.clone() });
        without_one(&self.lines).into_iter().map(|lines| Self { lines, ..self.clone() }).chain(fewer_steps)
    }
}

fn without_one(lines: &[Line]) -> Vec<Vec<Line>> {
    let mut found = Vec::new();
    for (position, line) in lines.iter().enumerate().rev() {
        let mut replace = |by: &[Line]| found.push([&lines[..position], by, &lines[position + 1..]].concat());
        replace(&[]);
        if let Line::Plain(text) = line {
            without_a_term(text).for_each(|text| replace(&[Line::Plain(text)]));
        }
        if let Line::Block(head, body, tail) = line {
            replace(body);
            without_one(body)
                .into_iter()
                .for_each(|body| replace(&[Line::Block(head.clone(), body, tail.clone())]));
        }
    }
    found
}

/// `text` with `c` in place of what one pair of parentheses holds.
fn without_a_term(text: &str) -> impl Iterator<Item = String> {
    text.match_indices('(').filter_map(|(open, _)| {
        let mut depth = 0;
        let len = text[open..].find(|letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0
        })?;
        (len > 2).then(|| format!("{}(c{}", &text[..open], &text[open + len..]))
    })
}

fn write_lines(out: &mut fmt::Formatter, lines: &[Line], indent: usize) -> fmt::Result {
    lines.iter().try_for_each(|line| match line {
        Line::Plain(text) => writeln!(out, "{:indent$}{text}", ""),
        Line::Block(head, body, tail) => {
            writeln!(out, "{:indent$}{head} {{", "")?;
            write_lines(out, body, indent + 4)?;
            writeln!(out, "{:indent$}}}{tail}", "")
        }
    })
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { seed, lengths, points, steps, .. } = self;
        writeln!(out, "// seed {seed}, lengths {lengths:?}, {points} points, steps {steps:?}")?;
        write_lines(out, &self.lines, 0)
    }
}
