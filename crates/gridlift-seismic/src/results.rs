//! The files that a job leaves. They appear together, once all are written.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use gridlift::ndarray::{ArrayView3, s};
use gridlift_files::{Outputs, npy};
use gridlift_plot::{Axis, Image, Palette};

use crate::Site;
use crate::lattice::{Lattice, Z};

pub struct Results<'a> {
    site: &'a Site<'a>,
    outputs: Outputs,
    names: Vec<&'static str>,
}

/// How to draw a field.
#[derive(Clone, Copy)]
pub enum Look {
    /// Between these velocities, so that models can be compared.
    Velocity((f64, f64)),
    Reflectivity,
}

impl<'a> Results<'a> {
    /// Checks, before the work is done, that the files `names` can be written.
    pub fn new(site: &'a Site, names: &[&str]) -> Result<Self> {
        let paths: Vec<PathBuf> = names.iter().map(|name| site.job.output().join(name)).collect();
        Outputs::check(paths.iter().filter(|_| site.journal.is_some()))?;
        Ok(Self { site, outputs: Outputs::default(), names: Vec::new() })
    }

    pub fn add(&mut self, name: &'static str, write: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        self.names.push(name);
        Ok(self.outputs.add(&self.site.job.output().join(name), write)?)
    }

    /// A field over the model as SEG-Y and as `.npy`, with depth as the last axis.
    pub fn volume(
        &mut self,
        [segy, array]: [&'static str; 2],
        values: ArrayView3<f32>,
        title: &str,
    ) -> Result<()> {
        let lattice = &self.site.model.lattice;
        let (values, spacing, origin) = (
            lattice.squeeze(values),
            lattice.along_axes(lattice.spacing),
            lattice.along_axes(lattice.origin),
        );
        self.add(segy, |file| gridlift_segy::write_volume(file, values.view(), &spacing, &origin, title))?;
        self.add(array, |file| npy::write(values, file))
    }

    /// A picture of a field over the model, or in 3-D of its middle section along x.
    pub fn picture(
        &mut self,
        name: &'static str,
        values: ArrayView3<f32>,
        title: &str,
        look: Look,
    ) -> Result<()> {
        let lattice @ Lattice { shape, spacing, origin } = self.site.model.lattice;
        let middle = shape[1] / 2;
        let title = if lattice.is_3d() {
            format!("{title}, at y = {} m", lattice.position(1, middle))
        } else {
            title.into()
        };
        let (down, across) =
            (Axis::new("Depth (m)", origin[Z], spacing[Z]), Axis::new("x (m)", origin[0], spacing[0]));
        let image = Image::new(values.slice(s![.., middle, ..]).reversed_axes(), down, across)
            .title(&title)
            .to_scale();
        let image = match look {
            Look::Velocity((low, high)) => {
                image.quantity("vp (m/s)").palette(Palette::Turbo).range(low, high)
            }
            Look::Reflectivity => image.quantity("Amplitude").palette(Palette::Grey).clip(98.5),
        };
        self.add(name, |file| image.write_png(file))
    }

    pub fn commit(self) -> Result<()> {
        self.outputs.commit()?;
        (self.site.log)(&format!("wrote {} in {}", self.names.join(", "), self.site.job.output().display()));
        Ok(())
    }
}
