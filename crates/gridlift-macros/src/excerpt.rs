//! Writes tokens out as the text that they came from, so that one parser serves macro and file.

use std::iter::repeat_n;
use std::ops::Range;

use proc_macro2::{Delimiter, Group, LineColumn, Spacing, Span, TokenStream, TokenTree};

/// Part of a Rust file. Every token is on its own line and column, and comments are blank.
pub struct Excerpt {
    pub text: String,
    pub first_line: usize,
    /// Where each token is in `text`, in order.
    tokens: Vec<(Range<usize>, Span)>,
    /// Where the last token ended in the user's file.
    cursor: LineColumn,
    /// Whether the last token is the first part of an operator, as `+` is of `+=`.
    joint: bool,
    /// Whether the last token was out of place, so that the cursor says nothing of what it touches.
    moved: bool,
}

impl Excerpt {
    pub fn new(stream: TokenStream) -> Self {
        let first_line = stream.clone().into_iter().next().map_or(1, |token| token.span().start().line);
        let cursor = LineColumn { line: first_line, column: 0 };
        let mut excerpt =
            Self { text: String::new(), first_line, tokens: Vec::new(), cursor, joint: false, moved: false };
        excerpt.stream(stream);
        excerpt
    }

    /// The first and the last token that these bytes of the text touch.
    pub fn ends(&self, bytes: Range<usize>) -> Option<[Span; 2]> {
        let first = self.tokens.partition_point(|(token, _)| token.end <= bytes.start);
        let past = self.tokens.partition_point(|(token, _)| token.start < bytes.end);
        let touched = self.tokens.get(first..past)?;
        Some([touched.first()?.1, touched.last()?.1])
    }

    /// The string that names a file, if there is one.
    pub fn path_to(&self, file: &str) -> Option<Span> {
        self.tokens.iter().find_map(|(bytes, span)| {
            let path = self.text[bytes.clone()].strip_circumfix('"', '"')?;
            std::path::Path::new(file).ends_with(path).then_some(*span)
        })
    }

    fn stream(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut rest = after_doc_comments(&tokens);
        while let [token, following @ ..] = rest {
            match token {
                TokenTree::Group(group) => self.group(group),
                _ => self.push(&token.to_string(), token.span()),
            }
            self.joint = matches!(token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint);
            rest = after_doc_comments(following);
        }
    }

    fn group(&mut self, group: &Group) {
        let (open, close) = match group.delimiter() {
            Delimiter::None if group.stream().into_iter().count() <= 1 => return self.stream(group.stream()),
            // An `$expr` from `macro_rules!` stays one operand, as it does in Rust.
            Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::Brace => ("{", "}"),
        };
        self.push(open, group.span_open());
        self.stream(group.stream());
        self.push(close, group.span_close());
    }

    fn push(&mut self, token: &str, span: Span) {
        let (start, end) = (span.start(), span.end());
        // Tokens that another macro made or moved are out of order, or all in one place.
        let in_place = start >= self.cursor && start < end;
        let (lines, spaces) = match (std::mem::take(&mut self.joint), in_place) {
            (true, _) => (0, 0),
            (_, false) => (0, 1),
            _ if start.line > self.cursor.line => (start.line - self.cursor.line, start.column),
            _ => (0, (start.column - self.cursor.column).max(self.moved.into())),
        };
        self.text.extend(repeat_n('\n', lines).chain(repeat_n(' ', spaces)));
        self.tokens.push((self.text.len()..self.text.len() + token.len(), span));
        self.text += token;
        self.cursor = self.cursor.max(end);
        self.moved = !in_place;
    }
}

/// In a file `///` and `//!` are comments like any other, but Rust hands them over as attributes.
fn after_doc_comments(mut tokens: &[TokenTree]) -> &[TokenTree] {
    let is =
        |token: &TokenTree, symbol| matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol);
    let is_doc = |group: &Group| matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(name)) if name == "doc");
    loop {
        tokens = match tokens {
            [hash, TokenTree::Group(group), rest @ ..] if is(hash, '#') && is_doc(group) => rest,
            [hash, bang, TokenTree::Group(group), rest @ ..]
                if is(hash, '#') && is(bang, '!') && is_doc(group) =>
            {
                rest
            }
            _ => return tokens,
        };
    }
}
