//! Puts a propagator's program together from the texts in `stencils/`.

use anyhow::Result;
use gridlift::Program;
use serde::Deserialize;

use crate::lattice::{AXIS_NAMES, Lattice, Z};
use crate::physics::Physics;

/// What soaks up the waves that leave the model.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Absorber {
    Pml,
    Sponge,
}

/// What a source excites, or a receiver records: the pressure, or motion along an axis.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Component {
    X,
    Y,
    Z,
    #[default]
    Pressure,
}

impl Component {
    pub fn axis_name(self) -> Option<&'static str> {
        AXIS_NAMES.get(self as usize).copied()
    }
}

/// What the top of the model is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Top {
    Absorbing,
    Sea,
    Land,
}

/// One end of an axis.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub axis: usize,
    pub is_high: bool,
}

impl Side {
    fn end(self) -> &'static str {
        if self.is_high { "high" } else { "low" }
    }

    pub fn name(self) -> String {
        format!("{}_{}", AXIS_NAMES[self.axis], self.end())
    }
}

/// All that decides the text of a program.
#[derive(Clone, Debug)]
pub struct Equation {
    pub physics: Physics,
    pub lattice: Lattice,
    pub absorber: Absorber,
    pub top: Top,
    pub source: Component,
    pub receiver: Component,
    pub space_order: usize,
    /// The nodes across an absorbing layer.
    pub width: usize,
    pub sinc_radius: usize,
}

impl Equation {
    /// The sides that absorb.
    pub fn sides(&self) -> impl Iterator<Item = Side> {
        let all =
            self.lattice.axes().iter().flat_map(|&axis| [false, true].map(|is_high| Side { axis, is_high }));
        all.filter(|side| side.axis != Z || side.is_high || self.top == Top::Absorbing)
    }

    /// The nodes that are added on an absorbing side. No point's sinc reaches the layer itself.
    pub fn padding(&self) -> usize {
        self.width + self.sinc_radius.max(self.space_order / 2)
    }

    pub fn constants(&self) -> Vec<(&'static str, f64)> {
        let mut constants = vec![
            ("space_order", self.space_order as f64),
            ("width", self.width as f64),
            ("radius", self.sinc_radius as f64),
            ("free_surface", f64::from(self.top != Top::Absorbing)),
        ];
        if self.physics == Physics::Elastic {
            constants.push(("explosion", f64::from(self.source == Component::Pressure)));
        }
        constants
    }

    /// The program, which may also sum the square of the pressure as `illumination`.
    pub fn program(&self, is_illuminating: bool) -> Result<Program> {
        let sides: Vec<Side> = self.sides().collect();
        let (layer, matched) = match self.absorber {
            Absorber::Pml => (include_str!("../stencils/pml.stencil"), &sides[..]),
            Absorber::Sponge => (include_str!("../stencils/sponge.stencil"), &[][..]),
        };
        let waves = match self.physics {
            Physics::Acoustic => include_str!("../stencils/acoustic.stencil"),
            Physics::VariableDensity => include_str!("../stencils/density.stencil"),
            Physics::Tti => include_str!("../stencils/tti.stencil"),
            Physics::Viscoacoustic => include_str!("../stencils/viscoacoustic.stencil"),
            Physics::Elastic => include_str!("../stencils/elastic.stencil"),
        };
        let waves = match is_illuminating {
            true => {
                waves.replace("for t {", "illumination: Function;\nfor t {\n    illumination += pressure^2;")
            }
            false => waves.into(),
        };
        let text = [
            self.declarations(&sides),
            for_each_side(include_str!("../stencils/common.stencil"), &sides),
            for_each_side(layer, &sides),
            for_each_side(&waves, matched),
            self.mirrors(),
        ];
        Ok(Program::parse(self.physics.name(), &text.join("\n"))?)
    }

    fn declarations(&self, sides: &[Side]) -> String {
        let mut lines = vec![String::from(match self.lattice.is_3d() {
            true => include_str!("../stencils/volume.stencil"),
            false => include_str!("../stencils/section.stencil"),
        })];
        for side in sides {
            let (name, axis, end) = (side.name(), AXIS_NAMES[side.axis], side.end());
            let range =
                if side.is_high { format!("{axis}.len - extent..{axis}.len") } else { "0..extent".into() };
            lines.push(format!(
                "region {name} = {axis} in {range}; let way_in_{name} = way_in_{end}({axis});"
            ));
        }
        let fades = self.absorber == Absorber::Sponge || self.physics == Physics::Elastic;
        let factors: String =
            sides.iter().filter(|_| fades).map(|side| format!("fade_{} * ", side.name())).collect();
        lines.push(format!("let faded(e) = {factors}e;"));
        let recorded = self.receiver.axis_name().map_or("pressure".into(), |axis| format!("v_{axis}[t+1]"));
        let pushed = self.source.axis_name().unwrap_or("z");
        lines.push(format!("let recorded = {recorded}; let pushed = unit({pushed});"));
        lines.join("\n")
    }

    /// A free surface, by the method of images.
    fn mirrors(&self) -> String {
        let (odd, even): (&[&str], &[&str]) = match (self.physics, self.top) {
            (_, Top::Absorbing) => (&[], &[]),
            (Physics::Acoustic, _) => (&["p", "force"], &[]),
            (Physics::VariableDensity | Physics::Viscoacoustic, _) => (&["p", "force"], &["rho"]),
            (Physics::Tti, _) => (&["p", "q", "n_z"], &["n_x", "n_y"]),
            (Physics::Elastic, Top::Sea) => (&["s", "v_x", "v_y"], &["v_z"]),
            (Physics::Elastic, Top::Land) => (&["s_xz", "s_yz", "s_zz"], &["v", "s_xx", "s_yy"]),
        };
        let rules = odd.iter().map(|field| (field, "odd")).chain(even.iter().map(|field| (field, "even")));
        let held = rules.filter(|(field, _)| self.lattice.is_3d() || !field.contains('y'));
        held.map(|(field, rule)| format!("boundary {field}: z.low = {rule};\n")).collect()
    }
}

/// `text`, with each line that holds `SIDE` written once for each of `sides`.
fn for_each_side(text: &str, sides: &[Side]) -> String {
    let copies = |line: &str| -> String {
        let on = |side: &Side| line.replace("SIDE", &side.name()).replace("AXIS", AXIS_NAMES[side.axis]);
        if line.contains("SIDE") { sides.iter().map(on).collect() } else { line.into() }
    };
    text.split_inclusive('\n').map(copies).collect()
}
