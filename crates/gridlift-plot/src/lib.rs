//! Labelled pictures of arrays and curves, as PNG and GIF.
//!
//! This crate must not know about files, grids or physics. It uses no system fonts: DejaVu Sans is built
//! in, and carries its own licence notice.
//!
//! ```
//! use gridlift_plot::{Axis, Image};
//!
//! let velocity = ndarray::Array2::from_shape_fn((20, 60), |(row, _)| 1500.0 + 50.0 * row as f32);
//! let (down, across) = (Axis::new("Depth (m)", 0.0, 10.0), Axis::new("x (m)", 0.0, 10.0));
//! let mut png = Vec::new();
//! Image::new(velocity.view(), down, across).quantity("Velocity (m/s)").to_scale().write_png(&mut png)?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod animation;
mod axis;
mod canvas;
mod colours;
mod curves;
mod image;
mod resample;
#[cfg(test)]
mod tests;
mod ticks;

pub use animation::write_gif;
pub use axis::Axis;
pub use colours::Palette;
pub use curves::Curves;
pub use image::{Image, write_panels};
