//! Keeps a server's catalog in step with `tofumirror.lock`, which changes with every upgrade that is merged.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::view::Catalog;
use crate::project_lock::Lock;

/// A file's size and time, if it exists.
type Stamp = Option<(u64, SystemTime)>;

pub struct CurrentCatalog(Mutex<(Arc<Catalog>, Stamp)>);

impl CurrentCatalog {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self(Mutex::new((catalog, None)))
    }

    /// While the file is missing or invalid, as during a checkout or a merge, the last one that was read applies.
    pub fn get(&self) -> Arc<Catalog> {
        let (catalog, known) = &mut *self.0.lock().unwrap();
        if let Some(file) = catalog.config().lock_file.clone()
            && let now = stamp(&file)
            && std::mem::replace(known, now) != now
        {
            let old = catalog.config().lock.as_ref().map(|lock| &lock.entries);
            match Lock::read(&file) {
                Ok(Some(new)) if old != Some(&new.entries) => *catalog = Arc::new(catalog.with_lock(new)),
                Ok(_) => {}
                Err(error) => tracing::warn!("the lock file is used as it was before: {error}"),
            }
        }
        catalog.clone()
    }
}

fn stamp(file: &Path) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
