//! Signs a bundle with the user's own `gpg`, so that agents, smart cards and `GNUPGHOME` work as they do for git.

use std::io::{self, ErrorKind, Write};
use std::process::{Child, Command, Output, Stdio};

use oci::BundleSigner;

use crate::error::{Error, Usage};

const PROGRAM: &str = "gpg";

/// A `gpg` that is reading the bundle. `None` once it has ended.
pub(super) struct Gpg(Option<Child>);

impl Gpg {
    /// Fails unless `gpg` has a secret key of this name, so that a typo shows before any download. It asks for no passphrase.
    pub(super) fn check_key(key: &str) -> Result<(), Error> {
        let listed =
            Command::new(PROGRAM).args(["--batch", "--list-secret-keys", "--", key]).stdin(Stdio::null()).output();
        match listed {
            Ok(output) if output.status.success() && !key.trim().is_empty() => Ok(()),
            Ok(output) => Err(Usage::NoSecretKey { key: key.to_owned(), reason: complaint(&output) }.into()),
            Err(error) => Err(Usage::NoGpg(error.to_string()).into()),
        }
    }

    pub(super) fn start(key: &str) -> io::Result<Self> {
        let mut command = Command::new(PROGRAM);
        // These options override a `gpg.conf` that would give another kind of signature.
        command.args(["--detach-sign", "--no-armor", "--no-textmode", "--output", "-", "--local-user", key]);
        Ok(Self(Some(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)))
    }
}

impl Write for Gpg {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let input = self.0.as_mut().and_then(|child| child.stdin.as_mut()).ok_or(ErrorKind::BrokenPipe)?;
        match input.write(bytes) {
            // It has given up, and its own message says why.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(self.signature().err().unwrap_or(error)),
            outcome => outcome,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl BundleSigner for Gpg {
    fn signature(&mut self) -> io::Result<Vec<u8>> {
        let output = self.0.take().ok_or(ErrorKind::BrokenPipe)?.wait_with_output()?;
        if output.status.success() && !output.stdout.is_empty() {
            return Ok(output.stdout);
        }
        Err(io::Error::other(format!("gpg did not sign the bundle: {}", complaint(&output))))
    }
}

/// At the end of its input, it would sign a bundle that is not complete.
impl Drop for Gpg {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

fn complaint(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let last = text.lines().rfind(|line| !line.trim().is_empty());
    last.map_or_else(|| output.status.to_string(), |line| line.trim_start_matches("gpg: ").to_owned())
}
