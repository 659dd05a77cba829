//! What most tests start from: an origin, a registry and a user's machine.

use std::sync::{Arc, LazyLock, Mutex};

use testkit::{Origin, Output, Registry, Release, Sandbox};

use crate::agreement::check_after_failure;

pub(crate) struct Scene {
    pub(crate) origin: Origin,
    /// A process of its own, which many tests never need.
    pub(crate) registry: LazyLock<Registry>,
    pub(crate) sandbox: Sandbox,
    other_store: Option<String>,
    excuse: Arc<Mutex<Option<&'static str>>>,
}

impl Scene {
    /// The origin has these releases, each a source and a version, and `versions.tf` pins them all.
    pub(crate) fn with(releases: &[(&str, &str)]) -> Self {
        let origin = Origin::start();
        for (source, version) in releases {
            origin.add(&Release::new(source, version));
        }
        let excuse = Arc::new(Mutex::new(None));
        let given = excuse.clone();
        let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_tofumirror"), &origin).audited(move |run| {
            let failed = run.output;
            let Some(check) = check_after_failure(run) else { return };
            let excuse = given.lock().unwrap().take();
            match excuse {
                None => {
                    assert!(matches!(check.code, Some(1..=3)), "`check` is green, but `init` fails\n{check}\n{failed}");
                }
                Some(excuse) => assert!(check.code == Some(0), "`check` is red, although {excuse}\n{check}"),
            }
            assert!(!check.stderr.contains("Usage:"), "{check}");
        });
        if !releases.is_empty() {
            sandbox.require(".", releases);
        }
        Self { origin, registry: LazyLock::new(Registry::start), sandbox, other_store: None, excuse }
    }

    /// Every `init` that fails through `exec` must have a red `check`. The next one has a green one, for this reason.
    pub(crate) fn check_cannot_know(&self, reason: &'static str) {
        *self.excuse.lock().unwrap() = Some(reason);
    }

    /// The registry's `host:port/mirror`, unless [`Scene::use_store`] has named another.
    pub(crate) fn store(&self) -> String {
        self.other_store.clone().unwrap_or_else(|| self.registry.store("mirror"))
    }

    pub(crate) fn use_store(&mut self, store: String) {
        self.other_store = Some(store);
    }

    /// Replaces `STORE` with [`Scene::store`]. A text without it does not start the registry.
    pub(crate) fn with_store(&self, text: &str) -> String {
        if text.contains("STORE") { text.replace("STORE", &self.store()) } else { text.to_owned() }
    }

    /// Runs tofumirror, with `STORE` in the arguments standing for [`Scene::store`].
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> Output {
        self.sandbox.tofumirror(&self.with_store(arguments))
    }
}
