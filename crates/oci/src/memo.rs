//! Work that is done once per key, however many tasks ask for it at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, work: impl Future<Output = V>) -> impl Future<Output = V> {
        // Boxed here, because each nested `async` block would otherwise store its own copy of the future.
        let (cell, work) = (self.cell(key), Box::pin(work));
        async move { cell.get_or_init(|| work).await.clone() }
    }

    /// Remembers only a success, so that the next caller tries again.
    pub fn try_get<E>(&self, key: K, work: impl Future<Output = Result<V, E>>) -> impl Future<Output = Result<V, E>> {
        let (cell, work) = (self.cell(key), Box::pin(work));
        async move { cell.get_or_try_init(|| work).await.cloned() }
    }

    /// The value for `key`, if that work is done.
    pub fn known(&self, key: &K) -> Option<V> {
        self.0.lock().unwrap().get(key)?.get().cloned()
    }

    fn cell(&self, key: K) -> Arc<OnceCell<V>> {
        self.0.lock().unwrap().entry(key).or_default().clone()
    }
}

/// A [`Memo`] that is emptied at intervals, for a process that may outlive what it has read.
pub struct Recent<K, V> {
    lifetime: Duration,
    current: Mutex<(Instant, Arc<Memo<K, V>>)>,
}

impl<K, V> Recent<K, V> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, current: Mutex::new((Instant::now(), Arc::default())) }
    }

    pub fn memo(&self) -> Arc<Memo<K, V>> {
        let mut current = self.current.lock().unwrap();
        if current.0.elapsed() > self.lifetime {
            *current = (Instant::now(), Arc::default());
        }
        current.1.clone()
    }
}
