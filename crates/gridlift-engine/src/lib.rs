//! Compiles equations for the fields at hand, and walks the result, feeding kernels to the runtime.
//!
//! This crate must not know about syntax, files or the typed API.
