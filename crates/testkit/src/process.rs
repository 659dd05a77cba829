//! A child process that cannot outlive its test, nor can its own children.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::runtime::eventually;
use crate::signals;

pub(crate) struct Process {
    child: Child,
    watchdog: Child,
    /// Output goes to files, since a pipe that nobody reads would block a server.
    output: TempDir,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        signals::reset_for_children();
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        command.stdout(file("stdout")).stderr(file("stderr")).process_group(0);
        let child = command.spawn().unwrap_or_else(|error| panic!("{}: {error}", command.get_program().display()));

        // No destructor runs when the test itself is killed, but its end of this pipe closes.
        let watchdog = Command::new("/bin/sh")
            .args(["-c", r#"read -r dismissed || kill -s KILL -- "-$0""#, &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        Self { child, watchdog, output }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub(crate) fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path().join(name)).unwrap()).into_owned()
    }

    /// Signals the entire process group, as a terminal does.
    pub(crate) fn signal(&self, signal: Signal) {
        // It fails only when the group has ended already.
        let _ = killpg(Pid::from_raw(self.id().cast_signed()), signal);
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually(15, || self.child.try_wait().unwrap())
            .unwrap_or_else(|| panic!("the process hangs:\n{}{}", self.stdout(), self.stderr()))
    }

    /// Waits for a complete line that contains `marker`, on either stream, and gives what follows the marker.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, marker: &str) -> String {
        let found = eventually(2, || {
            let ended = self.child.try_wait().unwrap().is_some();
            let rest = |text: String| Some(text.split_once(marker)?.1.split_once('\n')?.0.to_owned());
            let rest = rest(self.stdout()).or_else(|| rest(self.stderr()));
            (ended || rest.is_some()).then_some(rest)
        });
        found.flatten().unwrap_or_else(|| panic!("`{marker}` was never printed:\n{}{}", self.stdout(), self.stderr()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        if let Some(mut pipe) = self.watchdog.stdin.take() {
            let _ = pipe.write_all(b"\n");
        }
        let _ = self.child.wait();
        let _ = self.watchdog.wait();
    }
}
