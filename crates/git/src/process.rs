//! A child process that does not outlive this one, and neither do its own children, such as git's `ssh`.
//!
//! It stays in this process group. In another one, `ssh` could not ask for a passphrase on the terminal.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStdout, Command};

pub(crate) struct Process {
    /// First, so that it is dropped while the child still leads to its descendants.
    reaper: Reaper,
    child: Child,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<(Self, ChildStdout)> {
        let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let stdout = child.stdout.take().expect("it is piped");
        Ok((Self { reaper: Reaper::new(child.id().expect("it has not been waited for"))?, child }, stdout))
    }

    pub(crate) async fn wait(mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await?;
        self.reaper.dismiss();
        Ok(status)
    }
}

/// A shell that kills a process tree when its input closes, which happens even if this process is killed.
#[cfg(unix)]
struct Reaper(std::process::Child);

#[cfg(unix)]
impl Reaper {
    fn new(id: u32) -> io::Result<Self> {
        use std::os::unix::process::CommandExt;
        // Small Linux images have no `pgrep`.
        let children = if cfg!(target_os = "linux") {
            r#"grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d/ -f3"#
        } else {
            r#"pgrep -P "$1""#
        };
        // A stopped process cannot start another child while its children are listed. But if one is stopped while
        // we exit, the kernel sends SIGHUP, which can end a parent before that. So the tree is listed beforehand too.
        let script = format!(
            r#"tree() {{ echo "$1"; for child in $({children}); do tree "$child"; done; }}
            end() {{ kill -s STOP "$1" || return; for child in $({children}); do end "$child"; done; kill -s KILL "$1"; }}
            read -r line || for id in $(tree "$0"); do end "$id"; done"#
        );
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", &script, &id.to_string()]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn dismiss(&mut self) {
        self.0.kill().ok();
    }
}

#[cfg(unix)]
impl Drop for Reaper {
    fn drop(&mut self) {
        // This closes the shell's input first.
        self.0.wait().ok();
    }
}

#[cfg(not(unix))]
struct Reaper(Option<u32>);

#[cfg(not(unix))]
impl Reaper {
    #[expect(clippy::unnecessary_wraps, reason = "on Unix it can fail")]
    fn new(id: u32) -> io::Result<Self> {
        Ok(Self(Some(id)))
    }

    fn dismiss(&mut self) {
        self.0 = None;
    }
}

#[cfg(not(unix))]
impl Drop for Reaper {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            let mut taskkill = std::process::Command::new("taskkill");
            taskkill.args(["/F", "/T", "/PID", &id.to_string()]).stdin(Stdio::null()).output().ok();
        }
    }
}
