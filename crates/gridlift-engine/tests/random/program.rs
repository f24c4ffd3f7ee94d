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
    /// Whether the grid is big enough for threads, blocks and segments, and too big for the interpreter.
    pub is_large: bool,
}

impl Program {
    /// Every program that has one line, one block's head or one step less.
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
        if let Line::Block(head, body, tail) = line {
            replace(body);
            without_one(body)
                .into_iter()
                .for_each(|body| replace(&[Line::Block(head.clone(), body, tail.clone())]));
        }
    }
    found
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
