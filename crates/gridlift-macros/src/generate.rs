//! The code that an invocation becomes. It holds the program's text, and no kernel.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::checked::Checked;
use crate::invocation::Invocation;
use crate::parameters::{Parameter, Passing, Role};

/// `struct Name<T>`, which wraps an `Operator<T>`.
pub fn operator(invocation: &Invocation, checked: &Checked) -> TokenStream {
    let Invocation { attributes, visibility, name, .. } = invocation;
    let documented = attributes.iter().any(|attribute| attribute.path().is_ident("doc"));
    let doc = (!documented).then(|| quote!(#[doc = "An operator declared with `stencil!`."]));
    let sources = checked.program.sources().iter().enumerate().map(|(index, source)| {
        let (name, first_line, text) = (&source.name, source.first_line, &source.text);
        // Including a file makes Cargo rebuild the crate when it changes.
        let text = match checked.file(index).as_ref().map(|path| path.to_string_lossy()) {
            Some(path) => quote!(::core::include_str!(#path)),
            None => quote!(#text),
        };
        quote!(::gridlift::embedded::Text { name: #name, first_line: #first_line, text: #text })
    });
    quote! {
        #(#attributes)*
        #doc
        #[allow(dead_code)]
        #visibility struct #name<T: ::gridlift::Real = f32>(::gridlift::Operator<T>);

        #[allow(dead_code)]
        impl<T: ::gridlift::Real> #name<T> {
            /// The operator with its default consts, on the fastest back end and all threads.
            #visibility fn new() -> ::gridlift::Result<Self> {
                Self::with_options(::gridlift::Options::new())
            }

            /// The operator with these consts and settings.
            #visibility fn with_options(options: ::gridlift::Options) -> ::gridlift::Result<Self> {
                ::gridlift::Operator::new(&Self::program()?, options).map(Self)
            }

            /// The program, to print or to transform.
            #visibility fn program() -> ::gridlift::Result<::gridlift::Program> {
                ::gridlift::embedded::parse(&[#(#sources),*])
            }
        }

        impl<T: ::gridlift::Real> ::core::ops::Deref for #name<T> {
            type Target = ::gridlift::Operator<T>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl<T: ::gridlift::Real> ::core::fmt::Debug for #name<T> {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_struct(::core::stringify!(#name)).finish_non_exhaustive()
            }
        }
    }
}

/// `struct NameArgs<'a, T>`, and its conversions to `Args`.
pub fn arguments(invocation: &Invocation, parameters: &[Parameter]) -> TokenStream {
    let Invocation { visibility, name: operator, .. } = invocation;
    let name = format_ident!("{}Args", operator);
    let doc = format!("What `{operator}` runs on.");
    // A marker field would spoil the struct literal, so a parameter that nothing uses is left out.
    let borrows = parameters.iter().any(|parameter| parameter.passing != Passing::Value);
    let (declared, applied) = match (borrows, parameters.iter().any(|parameter| parameter.generic)) {
        (_, true) => (quote!(<'a, T: ::gridlift::Real = f32>), quote!(<'a, T>)),
        (true, _) => (quote!(<'a>), quote!(<'a>)),
        _ => (quote!(), quote!()),
    };
    let idents: Vec<_> = parameters.iter().map(|parameter| &parameter.ident).collect();
    let types = parameters.iter().map(Parameter::ty);
    let docs = parameters.iter().map(Parameter::doc);
    let bindings = parameters.iter().map(|Parameter { ident, role, .. }| match role {
        Role::TimeStep => quote!(.dt(args.#ident)),
        Role::Field(name) => quote!(.bind(#name, args.#ident)),
        Role::Components(names) => quote!(.bind_each([#(#names),*], args.#ident)),
    });
    quote! {
        #[doc = #doc]
        #[derive(Debug)]
        #[allow(dead_code, non_snake_case)]
        #visibility struct #name #declared {
            #(#[doc = #docs] #visibility #idents: #types,)*
        }

        #[allow(unused_variables)]
        impl<'a, T: ::gridlift::Real> ::core::convert::From<#name #applied> for ::gridlift::Args<'a, T> {
            fn from(args: #name #applied) -> Self {
                Self::new() #(#bindings)*
            }
        }

        #[allow(unused_variables)]
        impl<'a, 'b, T: ::gridlift::Real> ::core::convert::From<&'b mut #name #applied> for ::gridlift::Args<'b, T> {
            fn from(args: &'b mut #name #applied) -> Self {
                Self::from(#name { #(#idents: args.#idents),* })
            }
        }
    }
}
