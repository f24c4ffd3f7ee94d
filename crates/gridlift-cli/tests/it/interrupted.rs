//! A signal or a full disk leaves the folder as it was.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use tempfile::TempDir;

const GRIDLIFT: &str = env!("CARGO_BIN_EXE_gridlift");

fn folder_with_a_result(program: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("p.stencil"), program).unwrap();
    fs::write(folder.path().join("s.npy"), "earlier").unwrap();
    folder
}

fn assert_untouched(folder: &TempDir) {
    assert_eq!(fs::read(folder.path().join("s.npy")).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_signal_deletes_the_drafts() {
    let folder = folder_with_a_result(
        "grid x; u: TimeFunction; s: TimeFunction(save, every = 1000000000); for t { u[t+1] = u[x+1]; s = u; }",
    );
    // A signal that the caller ignores stays ignored, so the one after it ends the run.
    let cases = [("", "INT", 2), ("", "TERM", 15), ("", "HUP", 1), ("trap '' HUP;", "HUP TERM", 15)];
    for (trap, names, number) in cases {
        let line = format!(
            "{trap} exec \"$0\" run p.stencil --shape 64 --steps 0..100000000000 --threads 1 --stream s=s.npy"
        );
        let mut command = Command::new("sh");
        command.current_dir(&folder).args(["-c", &line, GRIDLIFT]);
        // The tests themselves may have been started with these ignored.
        // SAFETY: `signal` may be called between `fork` and `exec`.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(|| {
                [libc::SIGHUP, libc::SIGINT].into_iter().for_each(|it| _ = libc::signal(it, libc::SIG_DFL));
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        let is_draft = |entry: fs::DirEntry| entry.metadata().is_ok_and(|file| file.len() > 1000);
        while !folder.path().read_dir().unwrap().flatten().any(is_draft) {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        Command::new("sh")
            .args(["-c", &format!("for name in {names}; do kill -$name {}; done", child.id())])
            .status()
            .unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_untouched(&folder);
    }
}

#[test]
fn a_write_that_finds_no_room_is_an_error() {
    let folder = folder_with_a_result("grid x; s: TimeFunction(save); for t { s = t; }");
    for output in ["--out s=s.npy", "--out s=s.vti", "--stream s=s.npy"] {
        let line = format!("ulimit -f 8; exec \"$0\" run p.stencil --shape 1000 --steps 0..100 {output}");
        let done = Command::new("sh").current_dir(&folder).args(["-c", &line, GRIDLIFT]).output().unwrap();
        assert_eq!(done.status.code(), Some(1), "{}", String::from_utf8_lossy(&done.stderr));
        assert_untouched(&folder);
    }
}
