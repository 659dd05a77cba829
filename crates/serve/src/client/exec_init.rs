//! One `init` within an `exec`: the configuration by which the server knows it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mirror::commands::{Consumer, Roots};
use mirror::{Context, Error, Init, InitCommand, KeptModules, LockAhead, Resolution};
use model::ProviderAddress;

use super::cli_config_copy::overlap;
use super::endpoint::Endpoint;
use super::exec_cli_config::CliConfig;
use super::exec_git::GitConfig;
use super::private_file;
use super::redirects::Redirects;
use crate::inits::{Inits, PATH_PREFIX, Running};

const PLUGIN_CACHE: &str = "TF_PLUGIN_CACHE_DIR";

/// What the runs of `init` in one `exec` share.
pub(super) struct Preparer<'a> {
    pub(super) context: &'a Context,
    pub(super) consumer: &'a Consumer,
    pub(super) inits: &'a Arc<Inits>,
    pub(super) cli_config: &'a CliConfig,
    pub(super) git_config: &'a GitConfig,
    pub(super) redirects: &'a Redirects,
    pub(super) endpoint: &'a Endpoint,
    pub(super) folder: &'a Path,
}

/// The server knows the `init` until this is dropped, which counts as its failure.
pub(super) struct Prepared {
    pub(super) init: Arc<Init>,
    /// To add to its environment.
    pub(super) variables: Vec<(String, OsString)>,
    lock: Option<LockAhead>,
    _modules: Option<KeptModules>,
    inits: Arc<Inits>,
    number: usize,
    files: [PathBuf; 2],
}

impl Preparer<'_> {
    #[cfg_attr(not(unix), expect(dead_code, reason = "only a wrapper announces an `init`"))]
    pub(super) async fn read_and_prepare(&self, command: InitCommand) -> Result<Prepared, Error> {
        let command = Arc::new(command);
        let roots = Roots::Of(command.clone());
        let mut root = self.consumer.read(&roots).await;
        let has_known_modules = match &mut root {
            Some(root) => self.consumer.follow_calls(root, &roots, command.upgrades()).await,
            None => false,
        };
        self.prepare(command, root.as_mut(), has_known_modules).await
    }

    /// The calls of `root` must have been followed.
    pub(super) async fn prepare(
        &self,
        command: Arc<InitCommand>,
        root: Option<&mut Resolution>,
        has_known_modules: bool,
    ) -> Result<Prepared, Error> {
        // Nothing is known of a root module that cannot be read.
        let has_known_modules = has_known_modules && root.as_ref().is_some_and(|it| !it.roots.is_empty());
        let Self { context, consumer, inits, cli_config, git_config, redirects, endpoint, folder } = *self;
        let plugin_cache = command.environment.path(PLUGIN_CACHE);
        // Terragrunt turns one on for tofu by itself.
        let is_automatic = plugin_cache.as_ref().is_some_and(|it| it.ends_with("terragrunt/providers"))
            && context.user().environment.path(PLUGIN_CACHE).is_none();
        let makes_links = !cli_config.has_plugin_cache() && (plugin_cache.is_none() || is_automatic);
        let local = cli_config.local_providers(&command.folder);
        let is_local = |address: &ProviderAddress| local.iter().any(|pattern| overlap(pattern, &address.to_string()));
        let modules = consumer.prepare_modules(&command, root.as_deref())?;
        let (init, lock) = consumer.prepare_providers(command.clone(), root, makes_links, &is_local).await;

        let init = Arc::new(init);
        let number = inits.add(Running { init: init.clone(), has_known_modules });
        let files = ["tofurc", "gitconfig"].map(|name| folder.join(format!("{name}-{number}")));
        let mut prepared =
            Prepared { init, variables: Vec::new(), lock, _modules: modules, inits: inits.clone(), number, files };
        let Prepared { variables, files: [for_program, for_git], .. } = &mut prepared;
        private_file::replace(
            for_program,
            &cli_config.text(context, redirects, endpoint, &format!("{PATH_PREFIX}{number}")),
        )?;
        *variables = git_config.for_init(&command.environment, number, for_git)?;
        variables.push(("TF_CLI_CONFIG_FILE".to_owned(), for_program.clone().into()));
        // With a plugin cache, tofu 1.12 does not ask for the versions of what is in there.
        variables.extend((makes_links && is_automatic).then(|| (PLUGIN_CACHE.to_owned(), OsString::new())));
        Ok(prepared)
    }
}

impl Prepared {
    /// Returns the lock file if that was written for it, in which case the program has not said so.
    pub(super) fn finish(mut self, has_succeeded: bool) -> io::Result<Option<PathBuf>> {
        self.lock.take_if(|_| has_succeeded).map_or(Ok(None), LockAhead::keep)
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        self.inits.remove(self.number);
        for file in &self.files {
            std::fs::remove_file(file).ok();
        }
    }
}
