//! The Rust around a program.

use proc_macro2::{Ident, TokenStream};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, LitStr, Token, Visibility};

/// `pub struct Name; program` or `pub struct Name = "path";`.
pub struct Invocation {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub body: Body,
}

pub enum Body {
    Inline(TokenStream),
    File(LitStr),
}

impl Parse for Invocation {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        if input.parse::<Option<Token![struct]>>()?.is_none() {
            return Err(
                input.error("name the operator first: `struct Name;` or `struct Name = \"file.stencil\";`")
            );
        }
        let name = input.parse()?;
        let path = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        input.parse::<Token![;]>()?;
        let body = match path {
            None => Body::Inline(input.parse()?),
            Some(path) if input.is_empty() => Body::File(path),
            Some(_) => {
                return Err(input.error(
                    "the file is the whole program\nhelp: to add to it, write `struct Name;` and then `use \"file.stencil\";`",
                ));
            }
        };
        Ok(Self { attributes, visibility, name, body })
    }
}
