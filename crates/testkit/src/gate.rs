//! Holds a request back, so that a test can decide what happens before it takes effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

use crate::runtime::eventually;

#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<(AtomicBool, Notify)>);

impl Gate {
    /// Blocks until a request is waiting at the gate.
    #[track_caller]
    pub fn wait_for_request(&self) {
        let arrived = eventually(2, || self.0.0.load(Ordering::Acquire).then_some(()));
        assert!(arrived.is_some(), "no request came to the gate");
    }

    pub fn open(&self) {
        self.0.1.notify_one();
    }

    pub(crate) async fn pass(&self) {
        self.0.0.store(true, Ordering::Release);
        self.0.1.notified().await;
    }
}
