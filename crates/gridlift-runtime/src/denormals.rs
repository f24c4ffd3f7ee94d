//! Flushes denormal numbers to zero while kernels run. Ahead of a wavefront they are everywhere,
//! and some cores take a hundred cycles over each.

/// Restores the thread's floating-point mode when dropped.
pub(crate) struct FlushDenormals(u64);

impl FlushDenormals {
    pub(crate) fn new() -> Self {
        let saved = control::get();
        control::set(saved | control::FLUSH);
        Self(saved)
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        control::set(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    /// The flush-to-zero and denormals-are-zero bits of MXCSR.
    pub const FLUSH: u64 = 0x8040;

    pub fn get() -> u64 {
        let mut mode = 0u32;
        // SAFETY: it writes four bytes to `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack)) };
        mode.into()
    }

    pub fn set(mode: u64) {
        // SAFETY: until the mode is restored, the Rust code on this thread does no arithmetic on floats.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(mode as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    /// The flush-to-zero bit of FPCR.
    pub const FLUSH: u64 = 1 << 24;

    pub fn get() -> u64 {
        let mode;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack)) };
        mode
    }

    pub fn set(mode: u64) {
        // SAFETY: until the mode is restored, the Rust code on this thread does no arithmetic on floats.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub const FLUSH: u64 = 0;

    pub fn get() -> u64 {
        0
    }

    pub fn set(_: u64) {}
}
