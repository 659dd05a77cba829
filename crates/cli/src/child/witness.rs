//! An idle shell in our process group. Nothing else shows whether a signal was sent to the group or only to us.

use std::fmt::Write;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

/// It answers each line with an empty one, and ends when we do. A signal interrupts `read`, as the end of input does.
const LOOP: &str = r#"while seen=; do if read -r _; then echo; elif [ -z "$seen" ]; then exit; fi; done"#;
const ANSWER_WAIT: Duration = Duration::from_secs(2);
/// How much later than the shell we may notice the same signal.
const MAX_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Witness {
    signals: &'static [Signal],
    /// `None` if there is no shell, in which case every signal counts as one to us alone.
    shell: Option<(Child, Lines<BufReader<ChildStdout>>)>,
    /// What the shell has reported, and we have not received yet.
    reported: Vec<(i32, Instant)>,
}

impl Witness {
    /// We must be listening for `signals` by now, since a shell cannot trap one that it inherits as ignored.
    pub(super) fn start(signals: &'static [Signal]) -> Self {
        let mut script = String::new();
        for number in signals.iter().map(|signal| signal.as_raw()) {
            writeln!(script, "trap 'seen=1; echo {number}' {number}").ok();
        }
        let mut command = Command::new("/bin/sh");
        command
            .arg("-c")
            .arg(script + LOOP)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let shell = command.spawn().ok().and_then(|mut shell| {
            let output = BufReader::new(shell.stdout.take()?).lines();
            Some((shell, output))
        });
        Self { signals, shell, reported: Vec::new() }
    }

    /// Those of the signals that we have just received which the group has not.
    pub(super) async fn without_group_signals(&mut self, mut received: Vec<Signal>) -> Vec<Signal> {
        self.reported.retain(|(_, time)| time.elapsed() < MAX_DELAY);
        if let Ok(Err(_)) = tokio::time::timeout(ANSWER_WAIT, self.ask()).await {
            // A signal that comes before its traps are set ends it.
            if let Some((mut ended, _)) = std::mem::replace(&mut self.shell, Self::start(self.signals).shell) {
                let signal = ended.wait().await.ok().and_then(|status| status.signal());
                self.reported.extend(signal.map(|number| (number, Instant::now())));
            }
        }
        received.retain(|signal| self.reported.extract_if(.., |(number, _)| *number == signal.as_raw()).count() == 0);
        received
    }

    async fn ask(&mut self) -> io::Result<()> {
        let Some((Child { stdin: Some(input), .. }, output)) = &mut self.shell else { return Ok(()) };
        input.write_all(b"\n").await?;
        while let Ok(number) = output.next_line().await?.ok_or(io::ErrorKind::UnexpectedEof)?.parse() {
            self.reported.push((number, Instant::now()));
        }
        Ok(())
    }
}
