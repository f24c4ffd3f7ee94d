//! Parses declarations.

use super::parser::Parser;
use super::{Declaration, Rule, Side};
use crate::diagnostic::Result;

impl Parser<'_, '_> {
    /// The declaration at the cursor, if that is what is there.
    pub fn declaration(&mut self) -> Result<Option<Declaration>> {
        let declaration = if self.keyword("grid") {
            Declaration::Grid(self.separated(Self::name)?)
        } else if self.keyword("axis") {
            Declaration::Axes(self.separated(Self::name)?)
        } else if self.keyword("const") {
            let name = self.name()?;
            self.expect("=")?;
            Declaration::Const(name, self.expression()?)
        } else if self.keyword("let") {
            let name = self.name()?;
            let parameters =
                if self.peek().text == "(" { self.enclosed(")", Self::name)? } else { Vec::new() };
            let parameters = self.short(parameters, "parameters", name.span)?;
            self.expect("=")?;
            Declaration::Rule(Rule { name, parameters, body: self.expression()? })
        } else if self.keyword("region") {
            let name = self.name()?;
            self.expect("=")?;
            Declaration::Region(name, self.separated(Self::extent)?)
        } else if self.keyword("boundary") {
            let fields = self.separated(Self::name)?;
            self.expect(":")?;
            Declaration::Boundary { fields, sides: self.separated(Self::side)? }
        } else if [",", ":"].contains(&self.ahead(1).text) {
            let names = self.separated(Self::name)?;
            self.expect(":")?;
            Declaration::Fields { names, kind: self.name()?, options: self.options()? }
        } else {
            return Ok(None);
        };
        self.expect(";")?;
        Ok(Some(declaration))
    }

    fn side(&mut self) -> Result<Side> {
        let first = self.name()?;
        let end = if self.eat(".") { Some(self.name()?) } else { None };
        if end.is_none() && self.peek().text != "=" {
            return Ok(Side { axis: None, end, rule: first });
        }
        self.expect("=")?;
        Ok(Side { axis: Some(first), end, rule: self.name()? })
    }
}
