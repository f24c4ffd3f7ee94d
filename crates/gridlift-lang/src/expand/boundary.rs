//! Applies the `boundary` lines, and the default where there is none.

use rustc_hash::FxHashMap;

use super::Expander;
use super::declare::Symbol;
use super::options::choose;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{AxisId, FieldId, FieldKind, Rule, Time};
use crate::syntax::{Declaration, Name, Side};

const RULES: [Rule; 5] = [Rule::Zero, Rule::Edge, Rule::Periodic, Rule::Even, Rule::Odd];

/// What a rule was given for: a field, perhaps only one of its axes, perhaps only one end of that.
type Reach = (FieldId, Option<AxisId>, Option<usize>);

impl Expander<'_> {
    /// Needs to know which fields are written. The narrowest rule for a side wins, whatever the order.
    pub fn apply_boundaries(&mut self) -> Result<()> {
        let mut given = FxHashMap::<Reach, Rule>::default();
        for declaration in &self.tree.declarations {
            let Declaration::Boundary { fields, sides } = declaration else { continue };
            for name in fields {
                for field in self.bounded(name)? {
                    sides.iter().try_for_each(|side| self.give(field, side, &mut given))?;
                }
            }
        }
        let rank = self.equations.rank();
        let dense = self.equations.fields.iter_mut().enumerate().filter(|(_, f)| f.kind == FieldKind::Dense);
        for (at, field) in dense {
            let has_default = field.written || field.time != Time::Constant;
            for along in field.axes.iter_mut().filter(|along| along.axis.0 < rank) {
                along.rules = [0, 1].map(|end| {
                    let reaches = [(Some(along.axis), Some(end)), (Some(along.axis), None), (None, None)];
                    let rule =
                        reaches.into_iter().find_map(|(axis, end)| given.get(&(FieldId(at), axis, end)));
                    rule.copied().or((has_default || along.window.is_some()).then_some(Rule::Zero))
                });
            }
        }
        Ok(())
    }

    fn bounded(&mut self, name: &Name) -> Result<Vec<FieldId>> {
        match self.symbols.get(&name.text) {
            Some(&Symbol::Field(field)) if self.equations[field].kind == FieldKind::Dense => Ok(vec![field]),
            Some(&Symbol::Group(_, group)) => Ok(self.equations.groups[group].components.clone()),
            Some(_) => {
                Err(Diagnostic::new(name.span, format!("`{}` cannot have a boundary rule", name.text))
                    .help("only a `Function` or a `TimeFunction` is read outside the grid"))
            }
            None => Err(self.undeclared(name, [].into_iter())),
        }
    }

    fn give(&mut self, id: FieldId, side: &Side, given: &mut FxHashMap<Reach, Rule>) -> Result<()> {
        let rule = choose(&side.rule, "a boundary rule", &RULES.map(|rule| (rule.name(), rule)))?;
        let axis = side.axis.as_ref().map(|name| {
            let axis = self.axis(name)?;
            self.require_grid_axis(axis, "a boundary rule", name.span)
        });
        let end = side.end.as_ref().map(|name| choose(name, "an end of an axis", &[("low", 0), ("high", 1)]));
        let (axis, end) = (axis.transpose()?, end.transpose()?);
        let field = &self.equations[id];
        let error = |problem: &str| Diagnostic::new(side.rule.span, format!("`{}` {problem}", field.name));
        let windowed =
            field.axes.iter().find(|a| a.window.is_some() && axis.is_none_or(|axis| axis == a.axis));
        if let Some(along) = windowed.filter(|_| rule != Rule::Zero) {
            let name = &self.equations[along.axis].name;
            return Err(error(&format!("is stored on a part of `{name}`, and is zero beyond it"))
                .help("name the other axes in the rule, as in `y = periodic`"));
        }
        match given.insert((id, axis, end), rule) {
            Some(earlier) if earlier != rule => {
                let earlier = earlier.name();
                Err(error(&format!("already has the rule `{earlier}` there")).help("keep one of the two"))
            }
            _ => Ok(()),
        }
    }
}
