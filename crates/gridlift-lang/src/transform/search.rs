//! Walks the chosen statements, and replaces the expressions that a transformation answers for.

use rustc_hash::FxHashSet;

use super::editor::Editor;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::syntax::{NodeId, NodeKind, Statement, Tree};

/// The statements that a transformation may change.
#[derive(Clone, Copy, Debug)]
pub enum Within<'a> {
    /// All of them, and the conditions of `if` and `until`.
    All,
    /// Those that have one of these fields on their left.
    Writing(&'a [&'a str]),
    /// Those with these numbers. Assignments, `solve`s, `inject`s and `sample`s count from 0, as written.
    Numbered(&'a [usize]),
}

/// The way to a statement: at each depth, which block of the statement before, and the position in it.
pub(super) type Path = Vec<(usize, usize)>;

/// Gives the rule that replaces an expression and the arguments of that, or `None` to look further down.
type Finder<'a> =
    dyn FnMut(&mut Editor, NodeId, Option<NodeId>) -> Result<Option<(String, Vec<NodeId>)>> + 'a;

struct Search<'a> {
    find: &'a mut Finder<'a>,
    found: usize,
    /// The rules without parameters that hold nothing to replace.
    barren: FxHashSet<String>,
}

/// Calls `visit` on each statement at any depth, in the order written.
pub(super) fn each_statement(block: &mut [Statement], visit: &mut dyn FnMut(&mut Statement, &Path)) {
    fn walk(
        block: &mut [Statement],
        which: usize,
        path: &mut Path,
        visit: &mut dyn FnMut(&mut Statement, &Path),
    ) {
        for (position, statement) in block.iter_mut().enumerate() {
            path.push((which, position));
            visit(statement, path);
            for (which, inner) in statement.blocks_mut().into_iter().enumerate() {
                walk(inner, which, path, visit);
            }
            path.pop();
        }
    }
    walk(block, 0, &mut Vec::new(), visit);
}

/// The block that holds the statement at `path`, and its position there.
pub(super) fn locate<'t>(tree: &'t mut Tree, path: &[(usize, usize)]) -> (&'t mut Vec<Statement>, usize) {
    path[1..].iter().fold((&mut tree.statements, path[0].1), |(block, outer), &(which, position)| {
        (block[outer].blocks_mut().swap_remove(which), position)
    })
}

/// The name at the heart of a left side.
pub(super) fn target_name(tree: &Tree, mut target: NodeId) -> Option<&str> {
    while let NodeKind::Bracket(inner, _) | NodeKind::Member(inner, ..) = tree[target].kind {
        target = inner;
    }
    tree.word(target).map(|name| name.text.as_str())
}

impl Editor {
    /// Replaces what `find` answers for, outermost first. It is given each expression and its parent.
    /// Gives the statements that changed.
    pub(super) fn replace<'a>(&mut self, within: Within, find: &'a mut Finder<'a>) -> Result<Vec<Path>> {
        let mut search = Search { find, found: 0, barren: FxHashSet::default() };
        let mut changed = Vec::new();
        for path in self.choose(within)? {
            let (block, position) = locate(&mut self.program.tree, &path);
            let mut values: Vec<_> = block[position].values_mut().into_iter().map(|value| *value).collect();
            let before = search.found;
            for value in &mut values {
                *value = self.rewrite(*value, None, &mut search, 0)?;
            }
            if search.found > before {
                let (block, position) = locate(&mut self.program.tree, &path);
                block[position].values_mut().into_iter().zip(values).for_each(|(old, new)| *old = new);
                changed.push(path);
            }
        }
        Ok(changed)
    }

    pub(super) fn choose(&mut self, within: Within) -> Result<Vec<Path>> {
        let mut all = Vec::new();
        each_statement(&mut self.program.tree.statements, &mut |statement, path| {
            all.push((path.clone(), statement.targets().to_vec()));
        });
        let names = |targets: &[NodeId]| -> Vec<_> {
            targets.iter().filter_map(|&target| target_name(self.tree(), target)).collect()
        };
        let error = |message| Diagnostic::new(Span::default(), message);
        match within {
            Within::All => {}
            Within::Writing(fields) => {
                let written: Vec<_> = all.iter().flat_map(|(_, targets)| names(targets)).collect();
                if let Some(field) = fields.iter().find(|field| !written.contains(field)) {
                    return Err(error(format!("no statement writes `{field}`")).suggest(field, written));
                }
                all.retain(|(_, targets)| names(targets).iter().any(|name| fields.contains(name)));
            }
            Within::Numbered(numbers) => {
                all.retain(|(_, targets)| !targets.is_empty());
                if let Some(number) = numbers.iter().find(|&&number| number >= all.len()) {
                    return Err(error(format!(
                        "there is no statement {number}: the program has {}",
                        all.len()
                    ))
                    .help("statements count from 0, and blocks do not count"));
                }
                all = all
                    .into_iter()
                    .enumerate()
                    .filter(|(at, _)| numbers.contains(at))
                    .map(|it| it.1)
                    .collect();
            }
        }
        Ok(all.into_iter().map(|(path, _)| path).collect())
    }

    /// A copy of `id` with the replacements made.
    fn rewrite(
        &mut self,
        id: NodeId,
        parent: Option<NodeId>,
        search: &mut Search,
        depth: usize,
    ) -> Result<NodeId> {
        let mut node = self.tree()[id].clone();
        self.spend(depth, node.span)?;
        if let Some((name, arguments)) = (search.find)(self, id, parent)? {
            search.found += 1;
            let arguments =
                arguments.into_iter().map(|argument| self.rewrite(argument, None, search, depth + 1));
            let arguments = arguments.collect::<Result<_>>()?;
            return Ok(self.mention(&name, arguments, node.span));
        }
        // Indices and options are not values.
        let values =
            if matches!(node.kind, NodeKind::Bracket(..) | NodeKind::Member(..)) { 1 } else { usize::MAX };
        for (position, (key, operand)) in node.kind.operands_mut().into_iter().enumerate() {
            *operand = match key {
                None if position < values => self.rewrite(*operand, Some(id), search, depth + 1)?,
                _ => self.copy(*operand, &[], depth + 1)?,
            };
        }
        let name = self.tree().word(id).map(|name| name.text.clone());
        let copy = self.program.tree.add(node);

        // A rule that holds a match is written out here, since other statements may use it as it is.
        if name.as_ref().is_none_or(|name| !search.barren.contains(name))
            && let Some(body) = self.unfold(copy, depth)?
        {
            let before = search.found;
            let body = self.rewrite(body, None, search, depth + 1)?;
            if search.found > before {
                return Ok(body);
            }
            search.barren.extend(name);
        }
        Ok(copy)
    }
}
