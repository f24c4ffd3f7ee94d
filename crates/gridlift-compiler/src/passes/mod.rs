//! The optimisations: one file and one verb each.

mod cancel;
mod copies;
mod factorize;
mod fuse;
mod hard_fuse;
mod hoist;
mod in_place;
mod invert;
mod reuse;
mod substitute;

pub(crate) use cancel::cancel;
pub(crate) use copies::trim_copies;
pub(crate) use factorize::factorize;
pub(crate) use fuse::fuse;
pub(crate) use hard_fuse::hard_fuse;
pub(crate) use hoist::hoist;
pub(crate) use in_place::step_in_place;
pub(crate) use invert::invert;
pub(crate) use reuse::reuse;
pub(crate) use substitute::substitute;
