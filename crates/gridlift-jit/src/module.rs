//! Puts kernels into one block of executable memory.

use std::sync::Mutex;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError, default_libcall_names};
use gridlift_kernel::{Entry, Kernel};
use rustc_hash::FxHashMap;

use crate::{portable, wide};

/// The vector instructions that inner loops use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vectors {
    /// Cranelift's own 128 bits.
    Portable,
    /// 256 bits.
    Avx2,
    /// 512 bits.
    Avx512,
}

impl Vectors {
    /// Their width.
    pub fn bytes(self) -> usize {
        match self {
            Self::Portable => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// Whether this CPU has them.
    pub fn are_available(self) -> bool {
        match self {
            Self::Portable => cranelift_native::builder().is_ok(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq"),
            #[cfg(not(target_arch = "x86_64"))]
            _ => false,
        }
    }
}

/// Code could not be made. No program should cause this.
#[derive(Debug, thiserror::Error)]
#[error("cannot generate machine code: {0}")]
pub struct Error(String);

impl From<ModuleError> for Error {
    fn from(error: ModuleError) -> Self {
        Self(format!("{error:?}"))
    }
}

/// Compiled kernels. Dropping this frees them.
pub struct Code {
    /// The lock is never taken: it only lets threads share a module that none of them uses.
    module: Option<Mutex<JITModule>>,
    entries: Vec<Entry>,
}

impl Code {
    /// The function for the kernel at `position`, valid while `self` lives.
    pub fn entry(&self, position: usize) -> Entry {
        self.entries[position]
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(Ok(module)) = self.module.take().map(Mutex::into_inner) {
            // SAFETY: calling an entry is unsafe, and its contract asks that `self` be alive.
            unsafe { module.free_memory() }
        }
    }
}

/// One kernel's code as text.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Cranelift's input.
    pub clif: String,
    /// Cranelift's output, then any wide inner loops.
    pub assembly: String,
    /// A line about its inner loop.
    pub summary: String,
}

/// Compiles `kernels` for this CPU, which must have `vectors`. Equal kernels share their code.
pub fn compile(kernels: &[&Kernel], vectors: Vectors) -> Result<Code, Error> {
    if !vectors.are_available() {
        return Err(Error(format!("this CPU has no {vectors:?} instructions")));
    }
    #[cfg(feature = "aarch64")]
    compile_for_aarch64(kernels)?;
    let mut session = Session::new(host()?, vectors, false);
    let mut known = FxHashMap::default();
    let mut define = |&kernel| match known.get(kernel) {
        Some(&id) => Ok(id),
        None => session.define(kernel).map(|(id, _)| *known.entry(kernel).or_insert(id)),
    };
    let ids = kernels.iter().map(&mut define).collect::<Result<Vec<_>, Error>>();
    let mut code = Code { module: Some(Mutex::new(session.module)), entries: Vec::new() };
    let module = code.module.as_mut().and_then(|lock| lock.get_mut().ok()).expect("just made");
    let ids = ids?;
    module.finalize_definitions()?;
    // SAFETY: `portable::build` gives each function the signature of an `Entry`.
    let entry = |id| unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    code.entries = ids.into_iter().map(entry).collect();
    Ok(code)
}

/// The code that [`compile`] makes for `kernel`, as text.
pub fn list(kernel: &Kernel, vectors: Vectors) -> Result<Listing, Error> {
    Session::new(host()?, vectors, true).list(kernel)
}

/// With `GRIDLIFT_AARCH64` set, shows that Cranelift has aarch64 instructions for all that `kernels` do.
#[cfg(feature = "aarch64")]
fn compile_for_aarch64(kernels: &[&Kernel]) -> Result<(), Error> {
    if std::env::var_os("GRIDLIFT_AARCH64").is_none() {
        return Ok(());
    }
    let isa = configured(isa::lookup_by_name("aarch64-unknown-linux-gnu").expect("the feature enables it"))?;
    kernels.iter().try_for_each(|it| Session::new(isa.clone(), Vectors::Portable, false).list(it).map(drop))
}

struct Session {
    module: JITModule,
    context: Context,
    builder: FunctionBuilderContext,
    vectors: Vectors,
    lists: bool,
}

impl Session {
    fn new(isa: OwnedTargetIsa, vectors: Vectors, lists: bool) -> Self {
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        Self {
            context: module.make_context(),
            module,
            builder: FunctionBuilderContext::new(),
            vectors,
            lists,
        }
    }

    fn list(mut self, kernel: &Kernel) -> Result<Listing, Error> {
        let listing = self.define(kernel).map(|(_, listing)| listing);
        drop(Code { module: Some(Mutex::new(self.module)), entries: Vec::new() });
        listing
    }

    fn define(&mut self, kernel: &Kernel) -> Result<(FuncId, Listing), Error> {
        let pointers = |count, convention| Signature {
            params: vec![AbiParam::new(types::I64); count],
            ..Signature::new(convention)
        };
        let mut listing = Listing { summary: "128-bit vectors".into(), ..Listing::default() };
        let inner = wide::compile(kernel, self.vectors);
        self.module.clear_context(&mut self.context);
        self.context.func.signature = pointers(3, self.module.isa().default_call_conv());

        let mut bodies = Vec::new();
        for body in inner.iter().flat_map(|inner| &inner.bodies) {
            let id = self.module.declare_anonymous_function(&pointers(1, CallConv::SystemV))?;
            self.module.define_function_bytes(id, wide::CODE_ALIGNMENT, &body.bytes, &[])?;
            bodies.push(self.module.declare_func_in_func(id, &mut self.context.func));
        }
        let calls = inner.as_ref().map(|inner| (inner, &bodies[..]));
        portable::build(
            kernel,
            calls,
            &mut self.context.func,
            &mut self.builder,
            self.module.target_config(),
        );
        if self.lists {
            listing.clif = self.context.func.display().to_string();
        }
        let id = self.module.declare_anonymous_function(&self.context.func.signature)?;
        self.context.set_disasm(self.lists);
        self.module.define_function(id, &mut self.context)?;
        if self.lists {
            listing.assembly =
                self.context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default();
            if let Some(inner) = inner {
                listing.assembly += &inner.disassemble();
                listing.summary = inner.to_string();
            }
        }
        Ok((id, listing))
    }
}

fn host() -> Result<OwnedTargetIsa, Error> {
    configured(cranelift_native::builder().map_err(|reason| Error(reason.into()))?)
}

fn configured(isa: isa::Builder) -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    let settings = [
        // The kernel IR is already numbered and hoisted, and its arithmetic must stay as it is.
        ("opt_level", "none"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
        ("use_colocated_libcalls", "false"),
        ("is_pic", "false"),
    ];
    for (name, value) in settings {
        flags.set(name, value).map_err(|error| Error(error.to_string()))?;
    }
    isa.finish(settings::Flags::new(flags)).map_err(|error| Error(error.to_string()))
}
