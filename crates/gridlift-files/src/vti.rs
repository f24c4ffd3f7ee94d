//! Writes VTK image data, which ParaView and VisIt open.

use std::io::{self, Write};

use gridlift_stream::Stored;
use ndarray::ArrayViewD;
use num_traits::{AsPrimitive, Float};

use crate::{stored, write_floats};

/// Refuses a shape that an image cannot have.
pub fn check(shape: &[usize]) -> io::Result<()> {
    if shape.len() > 3 || shape.contains(&0) {
        let message = format!("a .vti file has at most three axes, none empty, but the shape is {shape:?}");
        return Err(io::Error::other(message));
    }
    Ok(())
}

/// Writes an array whose axes become x, y and z. `spacing` and `origin` default to 1 and 0 where they end.
pub fn write<T: Float + AsPrimitive<f64>>(
    name: &str,
    array: ArrayViewD<'_, T>,
    spacing: &[f64],
    origin: &[f64],
    mut to: impl Write,
) -> io::Result<()> {
    check(array.shape())?;
    let three = |of: &dyn Fn(usize) -> String| [0, 1, 2].map(of).join(" ");
    let extent = three(&|axis| format!("0 {}", array.shape().get(axis).unwrap_or(&1) - 1));
    let spacing = three(&|axis| format!("{:?}", spacing.get(axis).unwrap_or(&1.0)));
    let origin = three(&|axis| format!("{:?}", origin.get(axis).unwrap_or(&0.0)));
    let name = html_escape::encode_double_quoted_attribute(name).replace(char::is_control, " ");
    let order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
    let kind = if stored::<T>() == Stored::F32 { "Float32" } else { "Float64" };
    let head = format!(
        r#"<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="{order}" header_type="UInt64">
  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">
    <Piece Extent="{extent}">
      <PointData Scalars="{name}">
        <DataArray type="{kind}" Name="{name}" format="appended" offset="0"/>
      </PointData>
    </Piece>
  </ImageData>
  <AppendedData encoding="raw">
_"#
    );
    to.write_all(head.as_bytes())?;
    to.write_all(&((array.len() * size_of::<T>()) as u64).to_ne_bytes())?;
    // VTK's first axis is the contiguous one.
    write_floats(array.reversed_axes(), &mut to)?;
    to.write_all(b"\n  </AppendedData>\n</VTKFile>\n")
}
