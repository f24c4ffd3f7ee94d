//! NVIDIA's own assembler, which judges the text without a card.

use std::ffi::OsString;
use std::process::Command;

/// The `ptxas` that `GRIDLIFT_PTXAS` names.
pub struct Assembler(OsString);

impl Assembler {
    /// `None`, with a note that the test is skipped, if the variable is not set.
    pub fn find() -> Option<Self> {
        let found = std::env::var_os("GRIDLIFT_PTXAS").map(Self);
        if found.is_none() {
            eprintln!("skipped: set GRIDLIFT_PTXAS to NVIDIA's `ptxas`, as .ci/run does");
        }
        found
    }

    /// Panics at any error or warning in the `module` of the program `name`, for an H100.
    pub fn check(&self, name: &str, module: &str) {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        std::fs::write(folder.path().join("module.ptx"), module).expect("it can be written");
        let arguments = ["-arch=sm_90", "--warning-as-error", "module.ptx"];
        let done = Command::new(&self.0).current_dir(&folder).args(arguments).output();
        let done = done.expect("GRIDLIFT_PTXAS is the absolute path of `ptxas`");
        assert!(done.status.success(), "{name}: {}", String::from_utf8_lossy(&done.stderr));
    }
}
