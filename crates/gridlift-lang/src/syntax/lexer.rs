//! Splits text into the Rust tokens that the language uses.

use crate::diagnostic::{Diagnostic, Result, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    /// Its text includes the quotes.
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Span,
}

/// `**`, `/=` and `..=` are not in the language, but are tokens so that a message can name them.
const LONG_SYMBOLS: [&str; 13] =
    ["..=", "..", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=", "**"];
const SHORT_SYMBOLS: &str = "+-*/%^<>=!.,:;()[]{}";

/// The tokens of `text`, closed by an `End` that has the span of the last of them.
pub fn tokenize(text: &str, source: u32) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::<Token>::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let span = |length: usize| Span { source, start: start as u32, end: (start + length) as u32 };
        let (kind, length) = if rest.starts_with("//") {
            (None, rest.find('\n').unwrap_or(rest.len()))
        } else if rest.starts_with("/*") {
            (None, block_comment(rest).ok_or_else(|| Diagnostic::new(span(2), "this comment never ends"))?)
        } else if first.is_ascii_digit() {
            (Some(TokenKind::Number), number(rest))
        } else if continues_word(first) {
            (Some(TokenKind::Word), word(rest))
        } else if first == '"' {
            let inside =
                rest[1..].find('"').ok_or_else(|| Diagnostic::new(span(1), "this string never ends"))?;
            (Some(TokenKind::String), inside + 2)
        } else if let Some(symbol) = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            (Some(TokenKind::Symbol), symbol.len())
        } else if SHORT_SYMBOLS.contains(first) {
            (Some(TokenKind::Symbol), 1)
        } else {
            return Err(stray(first, span(first.len_utf8())));
        };
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], span: span(length) }));
        rest = rest[length..].trim_start();
    }
    let span = tokens.last().map_or(Span::default(), |last| last.span);
    tokens.push(Token { kind: TokenKind::End, text: "", span });
    Ok(tokens)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && word(text) == text.len()
}

fn continues_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

fn word(text: &str) -> usize {
    text.find(|c| !continues_word(c)).unwrap_or(text.len())
}

/// Takes in suffixes and a bare trailing point too, so that the parser can refuse the whole of them.
fn number(text: &str) -> usize {
    let mut length = word(text);
    let digit_at = |at: usize| text[at..].starts_with(|c: char| c.is_ascii_digit());
    if let Some(after) = text[length..].strip_prefix('.') {
        if digit_at(length + 1) {
            length += 1 + word(after);
        } else if !after.starts_with(|c| c == '.' || continues_word(c)) {
            return length + 1;
        }
    }
    if text[..length].ends_with(['e', 'E']) && text[length..].starts_with(['+', '-']) && digit_at(length + 1)
    {
        length += 1 + word(&text[length + 1..]);
    }
    length
}

/// The length of the comment that `text` starts with. They nest, as in Rust.
fn block_comment(text: &str) -> Option<usize> {
    let (mut open, mut at) = (1, 2);
    while open > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (open, at) = (open + 1, at + 2),
            b"*/" => (open, at) = (open - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

fn stray(character: char, span: Span) -> Diagnostic {
    let code = u32::from(character);
    let shown = if character.is_ascii_graphic() { format!("`{character}`") } else { format!("U+{code:04X}") };
    let error = Diagnostic::new(span, format!("the character {shown} is not part of the language"));
    match character {
        '#' => error.help("a comment starts with `//`"),
        '&' | '|' => error.help(format!("write `{character}{character}`")),
        '\0' => error.help("save the file as UTF-8"),
        _ => error,
    }
}
