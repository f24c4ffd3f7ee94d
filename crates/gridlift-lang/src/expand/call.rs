//! Expands `name(arguments)`: a built-in function or a rule.

use super::declare::Symbol;
use super::tensor::Algebra;
use super::{Average, AxisSet, Expander, Form, Scope, Value};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{Binary, Reduction, Unary};
use crate::syntax::{Argument, Name};

#[derive(Clone, Copy)]
enum Function {
    Unary(Unary),
    Binary(Binary),
    Select,
    Mean(Average),
    Reduce(Reduction),
}

/// The functions that a program's own names do not hide.
const CORE: [(&str, Function); 19] = [
    ("sqrt", Function::Unary(Unary::Sqrt)),
    ("abs", Function::Unary(Unary::Abs)),
    ("exp", Function::Unary(Unary::Exp)),
    ("log", Function::Unary(Unary::Log)),
    ("sin", Function::Unary(Unary::Sin)),
    ("cos", Function::Unary(Unary::Cos)),
    ("tan", Function::Unary(Unary::Tan)),
    ("tanh", Function::Unary(Unary::Tanh)),
    ("floor", Function::Unary(Unary::Floor)),
    ("sign", Function::Unary(Unary::Sign)),
    ("atan2", Function::Binary(Binary::Atan2)),
    ("min", Function::Binary(Binary::Min)),
    ("max", Function::Binary(Binary::Max)),
    ("select", Function::Select),
    ("mean", Function::Mean(Average::Arithmetic)),
    ("harmonic", Function::Mean(Average::Harmonic)),
    ("sum", Function::Reduce(Reduction::Sum)),
    ("minimum", Function::Reduce(Reduction::Minimum)),
    ("maximum", Function::Reduce(Reduction::Maximum)),
];

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|(_, meaning)| *meaning)
}

pub fn is_core_function(name: &str) -> bool {
    find(&CORE, name).is_some()
}

pub fn check_count(name: &str, wanted: usize, given: usize, span: Span) -> Result<()> {
    if wanted == given {
        return Ok(());
    }
    let plural = if wanted == 1 { "" } else { "s" };
    let error =
        Diagnostic::new(span, format!("`{name}` takes {wanted} argument{plural}, but is given {given}"));
    Err(match name {
        "min" | "max" if given == 1 => error.help(format!("over a whole field, use `{name}imum`")),
        _ => error,
    })
}

impl<'a> Expander<'a> {
    pub(super) fn call(
        &mut self,
        name: &Name,
        arguments: &'a [Argument],
        scope: Scope,
        span: Span,
    ) -> Result<Value> {
        let text = name.text.as_str();
        if let Some(function) = find(&CORE, text) {
            return self.core_call(function, text, arguments, scope, span);
        }
        let is_parameter = scope.iter().any(|(parameter, _)| *parameter == text);
        match (is_parameter, self.symbols.get(text).copied(), find(&Algebra::ALL, text)) {
            (false, Some(Symbol::Rule(rule)), _) => {
                let arguments = self.positional(arguments, scope)?;
                self.substitute(rule, arguments, span)
            }
            (false, None, Some(algebra)) => self.algebra(algebra, text, arguments, scope, span),
            (false, None, None) => {
                let built_in =
                    CORE.iter().map(|entry| entry.0).chain(Algebra::ALL.iter().map(|entry| entry.0));
                Err(self.undeclared(name, built_in))
            }
            (.., hidden) => {
                Err(Diagnostic::new(name.span, format!("`{text}` is not a function")).help(match hidden {
                    Some(_) => format!("the program's own `{text}` hides the built-in one; rename it"),
                    None => format!("an entry of a field is `{text}[x+1]`, and a product needs `*`"),
                }))
            }
        }
    }

    fn positional(&mut self, arguments: &[Argument], scope: Scope) -> Result<Vec<Value>> {
        if let Some(name) = arguments.iter().find_map(|argument| argument.name.as_ref()) {
            return Err(Diagnostic::new(name.span, "arguments go by position, not by name"));
        }
        arguments.iter().map(|argument| self.expand(argument.value, scope)).collect()
    }

    /// Exactly `N` arguments.
    pub(super) fn operands<const N: usize>(
        &mut self,
        name: &str,
        arguments: &[Argument],
        scope: Scope,
        span: Span,
    ) -> Result<[Value; N]> {
        check_count(name, N, arguments.len(), span)?;
        Ok(self.positional(arguments, scope)?.try_into().expect("they were counted"))
    }

    fn core_call(
        &mut self,
        function: Function,
        name: &str,
        arguments: &[Argument],
        scope: Scope,
        span: Span,
    ) -> Result<Value> {
        match function {
            Function::Unary(op) => {
                let [a] = self.operands(name, arguments, scope, span)?;
                Ok(a.map(|a| self.form(Form::Unary(op, a), span)))
            }
            Function::Binary(op) => {
                let values = self.operands(name, arguments, scope, span)?;
                Value::zip(values.each_ref(), span, |[a, b]| self.binary(op, a, b, span))
            }
            Function::Select => {
                let values = self.operands(name, arguments, scope, span)?;
                Value::zip(values.each_ref(), span, |[c, a, b]| self.form(Form::Select(c, a, b), span))
            }
            Function::Mean(average) => {
                let [a] = self.operands(name, arguments, scope, span)?;
                Ok(a.map(|a| self.form(Form::Mean(average, a), span)))
            }
            Function::Reduce(op) => {
                let (operand, axes) = arguments.split_at(arguments.len().min(1));
                let ([a], axes) =
                    (self.operands(name, operand, scope, span)?, self.reduced_axes(axes, scope)?);
                Ok(a.map(|a| self.form(Form::Reduce(op, axes, a), span)))
            }
        }
    }

    fn reduced_axes(&mut self, arguments: &[Argument], scope: Scope) -> Result<Option<AxisSet>> {
        let mut axes = AxisSet::default();
        for argument in arguments {
            let axis = self.expand_axis(argument.value, scope)?;
            if axes.contains(axis) || argument.name.is_some() {
                let span = self.tree[argument.value].span;
                return Err(Diagnostic::new(span, "list each axis once, by itself: `sum(e, x, y)`"));
            }
            axes = axes | AxisSet::of(axis);
        }
        Ok((!arguments.is_empty()).then_some(axes))
    }
}
