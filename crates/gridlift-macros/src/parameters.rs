//! Decides the fields of the arguments struct: one for each declaration that the caller can see.

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{Equations, Field, FieldId, FieldKind, Time};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

pub struct Parameter {
    pub ident: Ident,
    pub role: Role,
    pub passing: Passing,
    /// The type of one field or component.
    element: TokenStream,
    /// Whether that type has a precision.
    pub generic: bool,
}

pub enum Role {
    TimeStep,
    Field(String),
    Components(Vec<String>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Value,
    Shared,
    Exclusive,
}

/// In the order of the declarations, with `dt` last.
pub fn of(equations: &Equations) -> Result<Vec<Parameter>, Diagnostic> {
    let mut parameters = Vec::new();
    let mut groups = equations.groups.iter().peekable();
    let mut next = 0;
    while let Some(field) = equations.fields.get(next) {
        let group = groups.next_if(|group| group.components[0] == FieldId(next));
        let members = &equations.fields[next..][..group.map_or(1, |group| group.components.len())];
        next += members.len();
        let (name, role) = match group {
            Some(group) => {
                (&group.name, Role::Components(members.iter().map(|field| field.name.clone()).collect()))
            }
            None => (&field.name, Role::Field(field.name.clone())),
        };
        if !field.local {
            let ident = identifier(name).ok_or_else(|| {
                Diagnostic::new(field.span, format!("`{name}` cannot name a field of a Rust struct"))
                    .help("rename it")
            })?;
            parameters.push(Parameter::new(ident, role, members));
        }
    }
    if equations.uses_dt() {
        let ident = Ident::new("dt", Span::call_site());
        parameters.push(Parameter {
            ident,
            role: Role::TimeStep,
            passing: Passing::Value,
            element: quote!(f64),
            generic: false,
        });
    }
    Ok(parameters)
}

/// Always raw, because what is a keyword depends on the caller's edition.
fn identifier(name: &str) -> Option<Ident> {
    let allowed = !["_", "crate", "self", "Self", "super"].contains(&name);
    allowed.then(|| syn::parse_str(&format!("r#{name}")).ok()).flatten()
}

impl Parameter {
    fn new(ident: Ident, role: Role, members: &[Field]) -> Self {
        let Field { kind, time, .. } = members[0];
        let changes = matches!(time, Time::Circular { .. }) || members.iter().any(|field| field.written);
        let passing = match kind {
            _ if changes => Passing::Exclusive,
            FieldKind::Scalar => Passing::Value,
            _ => Passing::Shared,
        };
        let element = match (kind, time) {
            (FieldKind::Scalar, _) => quote!(f64),
            (FieldKind::Table, _) => quote!(::gridlift::Index),
            (FieldKind::Sparse(_), _) => quote!(::gridlift::SparseTimeFunction<T>),
            (FieldKind::Dense, Time::Constant) => quote!(::gridlift::Function<T>),
            (FieldKind::Dense, _) => quote!(::gridlift::TimeFunction<T>),
        };
        Self { ident, role, passing, element, generic: !matches!(kind, FieldKind::Scalar | FieldKind::Table) }
    }

    /// Its type, in terms of `'a` and `T`.
    pub fn ty(&self) -> TokenStream {
        let element = &self.element;
        let owned = match &self.role {
            Role::Components(names) => {
                let count = proc_macro2::Literal::usize_unsuffixed(names.len());
                quote!([#element; #count])
            }
            _ => element.clone(),
        };
        match self.passing {
            Passing::Value => owned,
            Passing::Shared => quote!(&'a #owned),
            Passing::Exclusive => quote!(&'a mut #owned),
        }
    }

    pub fn doc(&self) -> String {
        let usage = if self.passing == Passing::Exclusive { "which a run changes" } else { "an input" };
        match &self.role {
            Role::TimeStep => "The time step.".into(),
            Role::Field(name) => format!("The program's `{name}`, {usage}."),
            Role::Components(names) => format!("The program's `[{}]`, {usage}.", names.join(", ")),
        }
    }
}
