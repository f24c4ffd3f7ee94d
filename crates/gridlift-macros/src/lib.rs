//! The `stencil!` macro. Use it as `gridlift::stencil!`, where it has examples.
//!
//! ```text
//! invocation   the `struct` line, then tokens or a path
//! excerpt      tokens back to text, in the user's layout
//! checked      the text through the same front end as a file, with mistakes back on the tokens
//! parameters   a Rust field for each declaration
//! generate     the two structs
//! ```
//!
//! This crate must not know anything of Gridlift but the language, and the names that it generates.

mod checked;
mod excerpt;
mod generate;
mod invocation;
mod parameters;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

use crate::checked::Checked;
use crate::invocation::Invocation;

/// Checks a program while the crate compiles, and declares an operator with typed arguments for it.
#[proc_macro]
pub fn stencil(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let invocation: Invocation = syn::parse2(input)?;
    let checked = Checked::new(&invocation)?;
    let parameters = parameters::of(&checked.equations).map_err(|mistake| checked.error(mistake))?;
    let operator = generate::operator(&invocation, &checked);
    let arguments = generate::arguments(&invocation, &parameters);
    Ok(quote::quote!(#operator #arguments))
}
