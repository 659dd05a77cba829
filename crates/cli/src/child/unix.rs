//! Passes on the signals that did not reach the command by themselves.
//!
//! The command stays in our process group, so that it keeps the terminal. A signal to the group, such as Ctrl-C,
//! must not be passed on as well: tofu takes a second interrupt as an order to stop at once, without saving its state.

use std::future::poll_fn;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process};
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind};

use super::witness::Witness;

const SIGNALS: [Signal; 6] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
/// `timeout` signals us and then the group, which counts as once.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub(crate) struct Running {
    child: Child,
    signals: Signals,
    witness: Witness,
    pub(crate) was_signalled: bool,
}

struct Signals(Vec<(Signal, unix::Signal)>);

impl Running {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        // The command inherits what `nohup` or `&` has ignored only if we do not listen for that yet.
        let mask = ignored_signals();
        let (ignored, others): (Vec<_>, Vec<_>) =
            SIGNALS.into_iter().partition(|it| mask >> (it.as_raw() - 1) & 1 == 1);
        let mut signals = Signals(Vec::new());
        signals.listen(others);
        let child = command.spawn()?;
        signals.listen(ignored);
        Ok(Self { child, signals, witness: Witness::start(&SIGNALS), was_signalled: false })
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let Self { child, signals, witness, was_signalled } = self;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        let pass_on = async {
            loop {
                let mut received = poll_fn(|context| signals.poll(context)).await;
                *was_signalled = true;
                tokio::time::sleep(SETTLING_TIME).await;
                if let Poll::Ready(more) = signals.poll(&mut Context::from_waker(Waker::noop())) {
                    received.extend(more.into_iter().filter(|it| !received.contains(it)).collect::<Vec<_>>());
                }
                let for_us_alone = witness.without_group_signals(received.clone()).await;
                let is_in_group = getpgid(Some(pid)) == Ok(getpgrp());
                for signal in if is_in_group { for_us_alone } else { received } {
                    kill_process(pid, signal).ok();
                }
            }
        };
        tokio::select! {
            biased;
            status = child.wait() => status,
            never = pass_on => never,
        }
    }
}

impl Signals {
    fn listen(&mut self, signals: Vec<Signal>) {
        let listen = |signal: Signal| Some((signal, unix::signal(SignalKind::from_raw(signal.as_raw())).ok()?));
        self.0.extend(signals.into_iter().filter_map(listen));
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Vec<Signal>> {
        let received =
            self.0.iter_mut().filter_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
        Some(received.collect::<Vec<_>>()).filter(|it| !it.is_empty()).map_or(Poll::Pending, Poll::Ready)
    }
}

/// A bit for each, from signal 1 up. Only Linux says which they are, so elsewhere the one of `nohup` is assumed.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.unwrap_or(1 << (Signal::HUP.as_raw() - 1))
}

/// The exit code for a command that ended with `status`, unless we are ended by the same signal as it was.
pub(crate) fn end_like(status: ExitStatus) -> i32 {
    let Some(signal) = status.signal() else { return status.code().unwrap_or(1) };
    // A shell stops its loop or script only if it sees that Ctrl-C has ended a command.
    if signal == Signal::INT.as_raw() {
        signal_hook::low_level::emulate_default_handler(signal).ok();
    }
    128 + signal
}
