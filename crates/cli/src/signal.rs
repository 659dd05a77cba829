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

#[cfg(not(unix))]
pub(crate) async fn listen() -> i32 {
    if tokio::signal::ctrl_c().await.is_ok() { 130 } else { std::future::pending().await }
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
