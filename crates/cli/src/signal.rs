//! Ctrl-C and requests to terminate.

use std::time::Duration;

use tokio::sync::oneshot;

/// How long an interrupted command has to remove its temporary files. A later run removes what is left.
const CLEAN_UP_TIME: Duration = Duration::from_secs(1);

/// Starts to listen at once. The future gives the exit code that shells use for the signal.
#[cfg(unix)]
pub(crate) fn listen() -> impl Future<Output = i32> {
    use tokio::signal::unix::{SignalKind, signal};
    let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).ok());
    async move {
        tokio::select! {
            Some(()) = async { interrupt?.recv().await } => 130,
            Some(()) = async { terminate?.recv().await } => 143,
            else => std::future::pending().await,
        }
    }
}

/// Ctrl-Break counts as Ctrl-C, and the closing of the console as a request to terminate.
#[cfg(windows)]
pub(crate) fn listen() -> impl Future<Output = i32> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (interrupt, pause, close) = (ctrl_c().ok(), ctrl_break().ok(), ctrl_close().ok());
    async move {
        tokio::select! {
            Some(()) = async { interrupt?.recv().await } => 130,
            Some(()) = async { pause?.recv().await } => 130,
            Some(()) = async { close?.recv().await } => 143,
            else => std::future::pending().await,
        }
    }
}

/// Like [`listen`], and calls `announce`. Ends the process if the main thread is too busy to notice, as on a slow disk.
pub(crate) fn listen_or_exit(announce: impl FnOnce() + Send + 'static) -> oneshot::Receiver<i32> {
    let (signal, (sender, receiver)) = (listen(), oneshot::channel());
    tokio::spawn(async move {
        let code = signal.await;
        announce();
        sender.send(code).ok();
        tokio::time::sleep(CLEAN_UP_TIME).await;
        std::process::exit(code);
    });
    receiver
}
