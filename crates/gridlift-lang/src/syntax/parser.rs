//! The cursor over one text's tokens, and the splicing of `use`d files.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::lexer::{Token, TokenKind, tokenize};
use super::{Name, Statement, Tree};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::limits::{LIST, NESTING, SOURCE_BYTES};
use crate::{Source, Sources};

type Read<'a> = dyn FnMut(&Path) -> io::Result<String> + 'a;

/// Parses `root` and the files that it uses, and adds their texts to `sources`.
pub fn parse(root: Source, sources: &mut Sources, read: &mut Read) -> Result<Tree> {
    let mut tree = Tree::default();
    tree.statements = parse_into(&mut tree, root, sources, read)?;
    Ok(tree)
}

/// The same, adding the nodes and declarations to `tree` and giving the statements.
pub fn parse_into(
    tree: &mut Tree,
    root: Source,
    sources: &mut Sources,
    read: &mut Read,
) -> Result<Vec<Statement>> {
    Files { tree, sources, read, seen: Vec::new(), open: Vec::new() }.parse(root)
}

pub fn unreadable(span: Span, path: &Path, error: &io::Error) -> Diagnostic {
    let diagnostic = Diagnostic::new(span, format!("cannot read `{}`: {error}", path.display()));
    if error.kind() == io::ErrorKind::InvalidData {
        diagnostic.help("save the file as UTF-8")
    } else {
        diagnostic
    }
}

/// What the parsers of all of a program's files share.
pub(super) struct Files<'f> {
    pub tree: &'f mut Tree,
    sources: &'f mut Sources,
    read: &'f mut Read<'f>,
    seen: Vec<PathBuf>,
    /// The chain of `use`s that led to the current file.
    open: Vec<PathBuf>,
}

impl Files<'_> {
    fn parse(&mut self, source: Source) -> Result<Vec<Statement>> {
        if source.text.len() > SOURCE_BYTES {
            let message = format!("`{}` is longer than {} MiB", source.name, SOURCE_BYTES >> 20);
            return Err(Diagnostic::new(Span::default(), message));
        }
        let (text, identity) = (source.text.clone(), identity(Path::new(&source.name)));
        self.sources.0.push(source);
        let tokens = tokenize(&text, self.sources.len() as u32 - 1)?;
        self.seen.push(identity.clone());
        self.open.push(identity);
        let statements = Parser { files: self, tokens, at: 0, nesting: [0; 3] }.file()?;
        self.open.pop();
        Ok(statements)
    }

    /// The statements of the file that `use` names: none, if it has been used before.
    pub fn include(&mut self, relative: &str, span: Span) -> Result<Vec<Statement>> {
        let user = Path::new(&self.sources[span.source as usize].name);
        let path = user.parent().unwrap_or(user).join(relative);
        let identity = identity(&path);
        if let Some(first) = self.open.iter().position(|open| *open == identity) {
            let cycle: Vec<_> =
                self.open[first..].iter().chain([&identity]).map(|p| p.to_string_lossy()).collect();
            return Err(Diagnostic::new(span, format!("`{relative}` uses itself: {}", cycle.join(" -> ")))
                .help("move what the files share into a third one"));
        }
        if self.seen.contains(&identity) {
            return Ok(Vec::new());
        }
        if self.open.len() > NESTING {
            return Err(Diagnostic::new(span, format!("files are used more than {NESTING} deep")));
        }
        let text = (self.read)(&path).map_err(|error| unreadable(span, &path, &error))?;
        self.parse(Source::new(path.to_string_lossy(), &text))
    }
}

/// `path` without `.` and `..`, so that two spellings of it compare equal with no file system at hand.
fn identity(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}

/// What may nest, each kind up to the limit.
#[derive(Clone, Copy)]
pub(super) enum Nest {
    Brackets,
    Blocks,
    Operators,
}

pub(super) struct Parser<'p, 'f> {
    pub files: &'p mut Files<'f>,
    tokens: Vec<Token<'p>>,
    pub at: usize,
    nesting: [usize; 3],
}

impl<'p> Parser<'p, '_> {
    pub fn peek(&self) -> Token<'p> {
        self.ahead(0)
    }

    pub fn ahead(&self, distance: usize) -> Token<'p> {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    pub fn next(&mut self) -> Token<'p> {
        let token = self.peek();
        self.at += usize::from(token.kind != TokenKind::End);
        token
    }

    /// From `start` through the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) {
            return Ok(());
        }
        let error = self.expected(&format!("`{text}`"));
        // What follows a forgotten `;` is usually on the next line, and is not at fault.
        let forgotten = text == ";" && (self.peek().kind == TokenKind::Word || self.peek().text == "}");
        Err(if forgotten {
            Diagnostic { span: self.tokens[self.at - 1].span, ..error }.help("add `;` after this")
        } else {
            error
        })
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = self.peek();
        let shown =
            if found.kind == TokenKind::End { "the end".to_owned() } else { format!("`{}`", found.text) };
        let error = Diagnostic::new(found.span, format!("expected {what}, found {shown}"));
        match found.text {
            "**" => error.help("a power is written `a^b`"),
            "/=" => error.help("write `f = f / e`"),
            "..=" => error.help("ranges are half-open: write `a..b + 1`"),
            "." if self.ahead(1).kind == TokenKind::Number => {
                error.help("write a digit before the point: `0.5`")
            }
            _ => error,
        }
    }

    pub fn name(&mut self) -> Result<Name> {
        if self.peek().kind != TokenKind::Word {
            return Err(self.expected("a name"));
        }
        let token = self.next();
        Ok(Name { text: token.text.to_owned(), span: token.span })
    }

    /// One or more items, with commas between them and perhaps after the last.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") && ![")", "]", ";", ":", "{"].contains(&self.peek().text) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Refuses a list that ends at the cursor and is past the limit.
    pub fn short<T>(&self, items: Vec<T>, what: &str, start: Span) -> Result<Vec<T>> {
        let message = || format!("there are {} {what} here, and at most {LIST} are allowed", items.len());
        if items.len() > LIST { Err(Diagnostic::new(self.since(start), message())) } else { Ok(items) }
    }

    /// Any number of items between the opening bracket at the cursor and `close`.
    pub fn enclosed<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.nested(Nest::Brackets, |parser| {
            parser.next();
            let items = if parser.peek().text == close { Vec::new() } else { parser.separated(item)? };
            parser.expect(close).map(|()| items)
        })
    }

    pub fn nested<T>(&mut self, nest: Nest, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting[nest as usize] == NESTING {
            let what = ["brackets", "blocks", "operators"][nest as usize];
            return Err(Diagnostic::new(
                self.peek().span,
                format!("{what} are nested more than {NESTING} deep"),
            ));
        }
        self.nesting[nest as usize] += 1;
        let result = inner(self);
        self.nesting[nest as usize] -= 1;
        result
    }
}
