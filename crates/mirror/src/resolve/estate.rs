//! The root modules of one run. One that cannot be read fails only itself.

use std::collections::HashSet;

use super::root::Root;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::report::Item;

#[derive(Default)]
pub(crate) struct Estate {
    pub(crate) roots: Vec<Root>,
    pub(crate) unreadable: Vec<Root>,
}

impl Estate {
    /// `patterns` is called only if the root cannot be read.
    pub(super) fn add(&mut self, mut root: Root, patterns: impl FnOnce() -> Vec<String>) {
        root.error = root.error.take().or_else(|| root.constraints().err());
        if root.error.is_none() {
            return self.roots.push(root);
        } else if root.patterns.is_empty() {
            root.patterns = patterns();
        }
        self.unreadable.push(root);
    }

    /// One item for each root module that cannot be read, however many programs it is read for.
    pub(crate) fn failures(&self) -> Vec<Item> {
        let mut seen = HashSet::new();
        let item = |root: &Root| {
            Some(Item { exclude: root.patterns.clone(), ..Item::of_root(root.name(), root.error.clone()?) })
        };
        self.unreadable.iter().filter(|root| seen.insert(&root.path)).filter_map(item).collect()
    }

    /// The input as a whole is unusable if it has root modules and none can be read.
    pub(super) fn check_any_readable(self, context: &Context) -> Result<Self, Error> {
        match &self.failures()[..] {
            _ if !self.roots.is_empty() => Ok(self),
            [] => Ok(self),
            [Item { error: Some(error), .. }] => Err(error.clone()),
            failures => {
                context.scheduler.announce(failures);
                Err(Usage::NoReadableRoot(failures.len()).into())
            }
        }
    }
}
