//! The runs of `init` that an `exec` knows of. Each has a number, which it gives in its requests.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use mirror::Init;
use mirror::commands::Consumer;

/// The start of a path, which the number follows.
pub(crate) const PATH_PREFIX: &str = "/init/";
/// git's URLs are the same for every run, so it gives the number in this header.
pub(crate) const HEADER: &str = "tofumirror-init";

/// What the server of an `exec` answers from.
#[derive(Clone)]
pub struct Backend {
    pub(crate) consumer: Arc<Consumer>,
    pub(crate) inits: Arc<Inits>,
    /// Whether the requests of no `init`, such as Terragrunt's own, are all for modules that were looked up in advance.
    pub(crate) has_known_modules: bool,
}

#[derive(Default)]
pub(crate) struct Inits {
    count: AtomicUsize,
    running: Mutex<HashMap<usize, Running>>,
}

#[derive(Clone)]
pub(crate) struct Running {
    pub(crate) init: Arc<Init>,
    /// Whether all of its modules were looked up in advance.
    pub(crate) has_known_modules: bool,
}

impl Inits {
    pub(crate) fn add(&self, running: Running) -> usize {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        self.running.lock().unwrap().insert(number, running);
        number
    }

    pub(crate) fn get(&self, number: &str) -> Option<Running> {
        self.running.lock().unwrap().get(&number.parse().ok()?).cloned()
    }

    pub(crate) fn remove(&self, number: usize) {
        self.running.lock().unwrap().remove(&number);
    }
}
