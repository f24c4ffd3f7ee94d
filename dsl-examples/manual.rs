//! The manual's Rust examples, as doctests. A published crate could not reach these pages.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/rust.md")]
#[doc = include_str!("../docs/gradients.md")]
#[doc = include_str!("../docs/clusters.md")]
#[doc = include_str!("../docs/transformations.md")]
struct Manual;
