//! Runs the command of `exec`, and passes on the signals that did not reach it by themselves.
//!
//! The command stays in our process group, so that it keeps the terminal. A signal to the group, such as Ctrl-C,
//! must not be passed on as well: tofu takes a second interrupt as an order to stop at once, without saving its state.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

pub(crate) struct Running {
    child: Child,
    #[cfg(unix)]
    signals: unix::Signals,
    #[cfg(windows)]
    _ignored: tokio::signal::windows::CtrlC,
}

#[cfg(unix)]
impl Running {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut signals = unix::Signals::listen(&unix::STOPPING);
        let child = command.spawn()?;
        // Only now, so that the command still inherits what `nohup` has ignored.
        signals.add(&unix::OTHERS);
        Ok(Self { child, signals })
    }

    /// The exit code, or 128 plus the number of the signal that ended the command, as in a shell.
    pub(crate) async fn wait(&mut self) -> io::Result<i32> {
        use std::os::unix::process::ExitStatusExt;
        let code = |status: ExitStatus| status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        loop {
            tokio::select! {
                status = self.child.wait() => return status.map(code),
                signal = self.signals.next_for_us_alone() => unix::send(&self.child, signal),
            }
        }
    }

    pub(crate) fn was_signalled(&self) -> bool {
        self.signals.has_received
    }
}

/// The console sends Ctrl-C to all of its processes.
#[cfg(windows)]
impl Running {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { _ignored: tokio::signal::windows::ctrl_c()?, child: command.spawn()? })
    }

    pub(crate) async fn wait(&mut self) -> io::Result<i32> {
        self.child.wait().await.map(|status: ExitStatus| status.code().unwrap_or(1))
    }

    pub(crate) fn was_signalled(&self) -> bool {
        false
    }
}

#[cfg(unix)]
mod unix {
    use std::future::poll_fn;
    use std::process::Stdio;
    use std::task::{Context, Poll, Waker};
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};
    use tokio::process::{Child, Command};
    use tokio::signal::unix::{self, SignalKind};

    pub(super) const STOPPING: [Signal; 2] = [Signal::INT, Signal::TERM];
    pub(super) const OTHERS: [Signal; 4] = [Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
    /// How long the witness may take to end after a signal to the group.
    const WITNESS_WAIT: Duration = Duration::from_millis(250);

    pub(super) struct Signals {
        streams: Vec<(Signal, unix::Signal)>,
        /// An idle process in our group. Nothing else shows whether a signal was sent to the group or only to us.
        witness: Option<Child>,
        pub(super) has_received: bool,
    }

    impl Signals {
        pub(super) fn listen(signals: &[Signal]) -> Self {
            let mut listening = Self { streams: Vec::new(), witness: witness(), has_received: false };
            listening.add(signals);
            listening
        }

        pub(super) fn add(&mut self, signals: &[Signal]) {
            let listen = |signal: &Signal| Some((*signal, unix::signal(SignalKind::from_raw(signal.as_raw())).ok()?));
            self.streams.extend(signals.iter().filter_map(listen));
        }

        pub(super) async fn next_for_us_alone(&mut self) -> Signal {
            loop {
                let signal = poll_fn(|context| self.poll(context, None)).await;
                self.has_received = true;
                let Some(alive) = &mut self.witness else { return signal };
                // `wait` would close its input, which ends it too.
                let input = alive.stdin.take();
                if tokio::time::timeout(WITNESS_WAIT, alive.wait()).await.is_err() {
                    alive.stdin = input;
                    return signal;
                }
                // `timeout` signals us and then the group, which counts as once.
                while self.poll(&mut Context::from_waker(Waker::noop()), Some(signal)).is_ready() {}
                self.witness = witness();
            }
        }

        fn poll(&mut self, context: &mut Context<'_>, only: Option<Signal>) -> Poll<Signal> {
            let streams = self.streams.iter_mut().filter(|(signal, _)| only.is_none_or(|only| only == *signal));
            let mut received =
                streams.filter_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
            received.next().map_or(Poll::Pending, Poll::Ready)
        }
    }

    /// It also ends when we do, since its input then closes. Without a shell, every signal is passed on.
    fn witness() -> Option<Child> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "trap exit INT TERM HUP QUIT USR1 USR2; read -r _"]).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    }

    pub(super) fn send(child: &Child, signal: Signal) {
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, signal).ok();
        }
    }
}
