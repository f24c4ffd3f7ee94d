//! NVIDIA's driver, which is loaded when first needed.
//!
//! Kernels go to one stream and copies to another. Neither waits for the other or for the default stream.

use std::ffi::{CStr, CString, c_void};
use std::io::{Error, Result};
use std::ptr::{self, null_mut};
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUjit_option as JitOption, CUresult};
use rustc_hash::FxHashMap;

use crate::device::{Device, Graph, Launch, Properties};
use crate::ptx::{self, Function};

/// `cudarc` panics at a call that the driver lacks, and its bindings are those of CUDA 12.0.
const OLDEST_DRIVER: i32 = 12000;

/// Calls the driver, and names the call in any error. The expansion is `unsafe` code.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => { checked(stringify!($name), sys::$name($($argument),*)) };
}

fn checked(call: &str, status: CUresult) -> Result<()> {
    status.result().map_err(|_| Error::other(format!("`{call}` gave {status:?}")))
}

/// How many ranks on this machine come before this process, as its launcher says.
fn local_rank() -> i32 {
    let names = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"];
    names.into_iter().find_map(|name| std::env::var(name).ok()?.parse::<u16>().ok()).map_or(0, i32::from)
}

pub(crate) struct Driver {
    properties: Properties,
    context: sys::CUcontext,
    kernels: sys::CUstream,
    copies: sys::CUstream,
    /// The module of each loaded function.
    modules: Mutex<FxHashMap<usize, sys::CUmodule>>,
}

// SAFETY: the driver's handles can be used from any thread on which their context is current.
unsafe impl Send for Driver {}
// SAFETY: as above; the driver does its own locking.
unsafe impl Sync for Driver {}

impl Driver {
    /// The first card that the driver shows; or under MPI, each of a machine's ranks takes the next.
    pub(crate) fn open() -> Result<Self> {
        // SAFETY: the library is there and new enough before it is called, and each pointer is to a
        // local of the type and size that the call fills.
        unsafe {
            if !sys::is_culib_present() {
                return Err(Error::other("NVIDIA's driver (libcuda) is not installed"));
            }
            let (mut version, mut card, mut name) = (0, 0, [0u8; 256]);
            call!(cuDriverGetVersion(&mut version))?;
            if version < OLDEST_DRIVER {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                return Err(Error::other(format!("the driver is for CUDA {major}.{minor}, not 12 or later")));
            }
            call!(cuInit(0))?;
            let mut cards = 0;
            call!(cuDeviceGetCount(&mut cards))?;
            call!(cuDeviceGet(&mut card, local_rank() % cards.max(1)))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, card))?;
            let name = CStr::from_ptr(name.as_ptr().cast()).to_string_lossy().into_owned();
            let attribute = |attribute| {
                let mut value = 0;
                call!(cuDeviceGetAttribute(&mut value, attribute, card)).map(|()| value)
            };
            if attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? < 7 {
                return Err(Error::other(format!("the {name} is older than compute capability 7.0")));
            }
            let processors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
            let properties = Properties {
                name,
                cards: cards as usize,
                processors: processors.into(),
                shared_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                    as u32,
                points_worth_tuning: 5e8 * f64::from(processors),
            };
            let (mut context, mut kernels, mut copies) = (null_mut(), null_mut(), null_mut());
            call!(cuDevicePrimaryCtxRetain(&mut context, card))?;
            call!(cuCtxSetCurrent(context))?;
            for stream in [&mut kernels, &mut copies] {
                call!(cuStreamCreate(stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
            }
            Ok(Self { properties, context, kernels, copies, modules: Mutex::default() })
        }
    }

    /// Makes the context current on this thread, as every other call needs.
    fn enter(&self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxSetCurrent(self.context)) }
    }

    /// Starts a copy, and waits for it.
    fn copying(&self, start: impl FnOnce(sys::CUstream) -> Result<()>) -> Result<()> {
        self.enter()?;
        start(self.copies)?;
        // SAFETY: the stream is never destroyed.
        unsafe { call!(cuStreamSynchronize(self.copies)) }
    }
}

/// Describes `launch` to `call`. The driver copies the parameters before it returns.
fn describing<R>(launch: &Launch, call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> R) -> R {
    let mut parameters = [launch.parameters.as_ptr().cast_mut().cast::<c_void>()];
    let (grid, block) = (launch.call.grid, launch.call.block);
    call(&sys::CUDA_KERNEL_NODE_PARAMS {
        func: launch.call.function as sys::CUfunction,
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: launch.call.shared_bytes,
        kernelParams: parameters.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    })
}

impl Device for Driver {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn memory(&self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        self.enter()?;
        // SAFETY: it fills two locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| (free, total))
    }

    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        let mut address = 0;
        self.enter()?;
        // SAFETY: it fills a local.
        match unsafe { sys::cuMemAlloc_v2(&mut address, bytes) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => checked("cuMemAlloc_v2", status).map(|()| Some(address)),
        }
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        self.synchronize()?;
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemFree_v2(address)) }
    }

    unsafe fn clear(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.copying(|stream| unsafe { call!(cuMemsetD8Async(address, 0, bytes, stream)) })
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.copying(|stream| unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, stream)) })
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.copying(|stream| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, stream)) })
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.copying(|stream| unsafe { call!(cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream)) })
    }

    unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<()> {
        self.enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemHostRegister_v2(start.cast(), bytes, 0)) }
    }

    unsafe fn unpin(&self, start: *mut u8) -> Result<()> {
        self.enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemHostUnregister(start.cast())) }
    }

    fn load(&self, function: &Function) -> Result<usize> {
        let (text, name) = (CString::new(function.module())?, CString::new(ptx::ENTRY)?);
        let (mut module, mut handle, mut log) = (null_mut(), null_mut(), [0u8; 4096]);
        let mut options = [JitOption::CU_JIT_ERROR_LOG_BUFFER, JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        // The size is passed in place of a pointer, and leaves the log's last zero alone.
        let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        self.enter()?;
        // SAFETY: the texts end in zeros, there are two options and two values, and the rest are locals.
        unsafe {
            let text = text.as_ptr().cast();
            call!(cuModuleLoadDataEx(&mut module, text, 2, options.as_mut_ptr(), values.as_mut_ptr()))
                .map_err(|error| {
                    Error::other(format!("{error} {}", CStr::from_ptr(log.as_ptr().cast()).to_string_lossy()))
                })?;
            call!(cuModuleGetFunction(&mut handle, module, name.as_ptr()))?;
            if function.shared_bytes > 0 {
                let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(cuFuncSetAttribute(handle, attribute, function.shared_bytes as i32))?;
            }
        }
        self.modules.lock().unwrap_or_else(PoisonError::into_inner).insert(handle as usize, module);
        Ok(handle as usize)
    }

    unsafe fn unload(&self, function: usize) -> Result<()> {
        let module = self.modules.lock().unwrap_or_else(PoisonError::into_inner).remove(&function);
        self.synchronize()?;
        // SAFETY: the caller will not launch it again.
        module.map_or(Ok(()), |module| unsafe { call!(cuModuleUnload(module)) })
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        self.enter()?;
        // SAFETY: the caller's promise.
        describing(launch, |it| unsafe {
            call!(cuLaunchKernel(
                it.func,
                it.gridDimX,
                it.gridDimY,
                it.gridDimZ,
                it.blockDimX,
                it.blockDimY,
                it.blockDimZ,
                it.sharedMemBytes,
                self.kernels,
                it.kernelParams,
                it.extra
            ))
        })
    }

    unsafe fn record(&'static self, launches: &[Launch]) -> Result<Box<dyn Graph>> {
        let mut chain = Chain { driver: self, graph: null_mut(), nodes: Vec::new(), executable: null_mut() };
        self.enter()?;
        // SAFETY: the functions are loaded, and each node's one dependency is a node of this graph.
        unsafe {
            call!(cuGraphCreate(&mut chain.graph, 0))?;
            for launch in launches {
                let (mut node, last) = (null_mut(), chain.nodes.last());
                let (after, count) = last.map_or((ptr::null(), 0), |last| (ptr::from_ref(last), 1));
                describing(launch, |it| {
                    call!(cuGraphAddKernelNode_v2(&mut node, chain.graph, after, count, it))
                })?;
                chain.nodes.push(node);
            }
            call!(cuGraphInstantiateWithFlags(&mut chain.executable, chain.graph, 0))?;
        }
        Ok(Box::new(chain))
    }

    fn synchronize(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: the stream is never destroyed.
        unsafe { call!(cuStreamSynchronize(self.kernels)) }
    }
}

struct Chain {
    driver: &'static Driver,
    /// Kept, because its nodes name those of `executable`.
    graph: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    executable: sys::CUgraphExec,
}

// SAFETY: a graph may be used by one thread at a time.
unsafe impl Send for Chain {}

impl Graph for Chain {
    unsafe fn amend(&mut self, position: usize, launch: &Launch) -> Result<()> {
        self.driver.enter()?;
        // SAFETY: the node is of the graph that the executable was made from.
        describing(launch, |it| unsafe {
            call!(cuGraphExecKernelNodeSetParams_v2(self.executable, self.nodes[position], it))
        })
    }

    unsafe fn replay(&self) -> Result<()> {
        self.driver.enter()?;
        // SAFETY: the caller's promise.
        unsafe { call!(cuGraphLaunch(self.executable, self.driver.kernels)) }
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: the handles are this value's own. The driver lets a replay in flight finish.
        unsafe {
            if self.driver.enter().is_ok() && !self.graph.is_null() {
                if !self.executable.is_null() {
                    sys::cuGraphExecDestroy(self.executable);
                }
                sys::cuGraphDestroy(self.graph);
            }
        }
    }
}
