//! The access log of `serve`, on standard output.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use serde_json::json;
use serve::Access;

use crate::printable;

/// If nothing reads the log, further lines are dropped, so that clients are still served.
const MAX_QUEUED_LINES: usize = 10_000;
const FLUSH_WAIT: Duration = Duration::from_secs(1);

/// Returns the function that logs a request, and one that waits for the queued lines once the first has been dropped.
pub(crate) fn start(as_json: bool) -> (impl Fn(Access) + Send + Sync, impl FnOnce()) {
    let ((lines, queue), (running, ended)): ((SyncSender<String>, _), _) =
        (mpsc::sync_channel(MAX_QUEUED_LINES), mpsc::channel::<()>());
    std::thread::spawn(move || {
        queue.iter().try_for_each(|line| writeln!(io::stdout(), "{line}")).ok();
        drop(running);
    });
    (move |access| _ = lines.try_send(line(&access, as_json)), move || _ = ended.recv_timeout(FLUSH_WAIT))
}

fn line(access: &Access, as_json: bool) -> String {
    let Access { client, method, path, status, size, token, .. } = access;
    let (time, milliseconds) = (humantime::format_rfc3339_millis(access.time).to_string(), access.duration.as_millis());
    if as_json {
        let entry = json!({
            "time": time, "client": client, "method": method, "path": path,
            "status": status, "size": size, "duration_ms": milliseconds, "token": token,
        });
        return entry.to_string();
    }
    let [client, size, token] =
        [client.map(|it| it.to_string()), size.map(|it| it.to_string()), token.map(|it| it.to_string())]
            .map(|field| field.unwrap_or_else(|| "-".to_owned()));
    printable::line(&format!("{time} {client} {method} {path} {status} {size} {milliseconds}ms token={token}"))
}
