//! Output that must never hold up a server. If nothing reads it, further lines are dropped.

use std::io::Write;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

const MAX_QUEUED_LINES: usize = 10_000;
const FLUSH_WAIT: Duration = Duration::from_secs(1);

enum Message {
    Text(String),
    /// Dropped once all before it have been written.
    Flush(#[expect(dead_code, reason = "only its end matters")] mpsc::Sender<()>),
}

#[derive(Clone)]
pub(crate) struct Queued(SyncSender<Message>);

impl Queued {
    pub(crate) fn new(mut stream: impl Write + Send + 'static) -> Self {
        let (sender, messages) = mpsc::sync_channel(MAX_QUEUED_LINES);
        std::thread::spawn(move || {
            for message in messages {
                if let Message::Text(text) = message {
                    stream.write_all(text.as_bytes()).ok();
                }
            }
        });
        Self(sender)
    }

    pub(crate) fn write(&self, text: String) {
        self.0.try_send(Message::Text(text)).ok();
    }

    pub(crate) fn flush(&self) {
        let (sender, done) = mpsc::channel();
        self.0.try_send(Message::Flush(sender)).ok();
        done.recv_timeout(FLUSH_WAIT).ok();
    }
}
