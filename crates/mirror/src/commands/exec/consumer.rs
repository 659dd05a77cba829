//! One run of `exec`: its catalog, and the files and variables that lead the command to it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{FutureExt, LocalBoxFuture, join};
use model::{GitSource, Hostname, StoreLocation};
use oci::{Access, Durability, Layout, PullThrough, TemporaryFolder};
use tokio::time::{Instant, timeout, timeout_at};

use super::cli_config::CliConfig;
use super::coverage::{Coverage, read_in_background};
use super::endpoint::Endpoint;
use super::explain::{FromSet, explain};
use super::git::GitConfig;
use super::needs::Needs;
use super::private_file;
use crate::acquire::Acquirer;
use crate::cache::Cache;
use crate::catalog::{Catalog, Journal};
use crate::context::Context;
use crate::error::Error;
use crate::identity;
use crate::report::Item;
use crate::resolve::{Estate, roots, top_roots};
use crate::sources::{Relay, Source, Store};

/// How long the command waits for the search of the set. What is found later is added to its configuration then.
const SEARCH_WAIT: Duration = Duration::from_millis(30);
/// The root module that the command runs in takes milliseconds to read, and must not be missed on a busy machine.
const TOP_ROOT_WAIT: Duration = Duration::from_millis(500);
/// A folder with more entries is not waited for in that way.
const MAX_TOP_ENTRIES: usize = 500;
const EXPLANATION_WAIT: Duration = Duration::from_secs(3);

const TERRAGRUNT_HOST: &str = "TG_TF_DEFAULT_REGISTRY_HOST";
/// Where Go looks for certificates on Linux unless `SSL_CERT_DIR` is set.
const CERTIFICATE_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";
const CLI_CONFIG: &str = "tofurc";

pub struct Consumer {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    journal: Journal,
    /// The SET arguments, or else the folder that the command works in.
    paths: Vec<PathBuf>,
    coverage: Coverage,
    cli_config: CliConfig,
    git_config: Arc<GitConfig>,
    /// The search of the set, while it is still running.
    search: Option<LocalBoxFuture<'static, Estate>>,
    /// The command's configuration has the user's tokens, so only the user can open this.
    folder: TemporaryFolder,
}

impl Consumer {
    /// `working_folder` stands in for the set if there are no SET arguments. A registry is not contacted.
    pub async fn open(context: Context, from: &StoreLocation, working_folder: &Path) -> Result<Self, Error> {
        let (context, started) = (Arc::new(context), Instant::now());
        let paths = Some(context.config.options.sets.clone()).filter(|sets| !sets.is_empty());
        let paths = paths.unwrap_or_else(|| vec![working_folder.to_owned()]);
        let top = read_in_background(&context, &paths, top_roots);
        let mut search = read_in_background(&context, &paths, roots).boxed_local();
        let temporary = std::path::absolute(std::env::temp_dir())?;
        TemporaryFolder::remove_abandoned(&temporary);
        let (folder, journal) = (TemporaryFolder::new_in(&temporary)?, Journal::default());
        let git_config = Arc::new(GitConfig::new(folder.path(), &context.config.settings.direct).await);
        let catalog = Arc::new(catalog(&context, from, &journal, &git_config, folder.path())?);
        let (cli_config, mut coverage) = (CliConfig::load(&context)?, Coverage::new(&context, catalog.store())?);
        coverage.hosts.extend(cli_config.hosts());

        let found = timeout_at(started + SEARCH_WAIT, &mut search).await;
        if let Ok(estate) = &found {
            coverage.add(estate);
        }
        let is_small = paths.iter().flat_map(std::fs::read_dir).flatten().nth(MAX_TOP_ENTRIES).is_none();
        // A folder that others call as a module is no root to the search, but the command may still run in it.
        if let Ok(estate) = timeout_at(started + if is_small { TOP_ROOT_WAIT } else { SEARCH_WAIT }, top).await {
            coverage.add(&estate);
        }
        let search = found.is_err().then_some(search);
        Ok(Self { context, catalog, journal, paths, coverage, cli_config, git_config, search, folder })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    /// Writes the command's configuration, and returns the variables to add to its environment.
    pub async fn prepare(&mut self, endpoint: &Endpoint) -> Result<Vec<(String, OsString)>, Error> {
        let mut variables = self.git_config.start(&self.context.network.environment, endpoint)?;
        self.configure(endpoint).await?;
        let (environment, folder) = (&self.context.network.environment, self.folder.path());
        let mut set = |name: &str, value: OsString| variables.push((name.to_owned(), value));
        set("TF_CLI_CONFIG_FILE", folder.join(CLI_CONFIG).into());
        if environment.text("TF_REGISTRY_CLIENT_TIMEOUT").is_none() {
            // tofu's 10 seconds would end before our retries do.
            set("TF_REGISTRY_CLIENT_TIMEOUT", "600".into());
        }
        if Endpoint::CAN_BE_TRUSTED {
            let certificates = folder.join("certificates");
            fs_err::create_dir(&certificates)?;
            fs_err::write(certificates.join("tofumirror.pem"), &endpoint.certificate)?;
            let trusted = environment.path("SSL_CERT_DIR").unwrap_or_else(|| CERTIFICATE_FOLDERS.into());
            set("SSL_CERT_DIR", [trusted.into_os_string(), certificates.into()].join(":".as_ref()));
        }
        if !self.context.config.is_direct(&self.catalog.default_host().to_string()) {
            set(TERRAGRUNT_HOST, endpoint.https.to_string().into());
        }
        Ok(variables)
    }

    /// The work to do while the command runs. It can be dropped at any point.
    pub async fn assist(&mut self, endpoint: &Endpoint) {
        let (context, catalog, journal, paths) =
            (self.context.clone(), self.catalog(), self.journal.clone(), self.paths.clone());
        let cache = self.staging();
        let prefetch = async {
            if !catalog.is_registry() {
                return;
            }
            // Without SET arguments, nothing shows that the command needs any package until it asks for one.
            let is_explicit = !context.config.options.sets.is_empty();
            journal.wait_for(|asked| is_explicit || !asked.addresses.is_empty()).await;
            let estate = read_in_background(&context, &paths, if is_explicit { roots } else { top_roots }).await;
            let acquirer = Acquirer::new(&context, &cache, &catalog.source, None);
            let needs = Needs::read(&context, &acquirer, estate).await;
            journal.wait_for(|asked| is_explicit || asked.has_downloaded_provider).await;
            needs.prefetch().await;
        };
        let finish_search = async {
            let (Some(search), before) = (self.search.take(), self.coverage.clone()) else { return };
            self.coverage.add(&search.await);
            if self.coverage != before
                && let Err(error) = self.configure(endpoint).await
            {
                tracing::warn!("{error}");
            }
        };
        join(Box::pin(prefetch), finish_search).await;
    }

    /// What the mirror lacked or got wrong, and warnings, for when the command has failed.
    ///
    /// tofu and Terraform themselves run in only `one_root`, so what the set's other roots lack is not their problem.
    pub async fn explain(&self, one_root: bool) -> (Vec<Item>, Vec<String>) {
        let (context, asked, cache) = (&self.context, self.journal.asked(), self.staging());
        let read = async {
            let is_top = one_root && context.config.options.sets.is_empty();
            let estate = read_in_background(context, &self.paths, if is_top { top_roots } else { roots }).await;
            let acquirer = Acquirer::new(context, &cache, &self.catalog.source, None);
            FromSet::read(&Needs::read(context, &acquirer, estate).await).await
        };
        let has_offered = asked.addresses.values().any(Option::is_some);
        let set = if has_offered { timeout(EXPLANATION_WAIT, Box::pin(read)).await.ok() } else { None };
        let undiscovered = self.cli_config.undiscovered.iter().map(|(host, reason)| {
            format!(
                "the command could not use the other services of `{host}`, such as a state backend, because they could \
                 not be discovered: {reason}; a `host` block in your CLI configuration can list them"
            )
        });
        (
            explain(&context.config, self.catalog.store(), asked, set.unwrap_or_default(), &self.coverage.hosts),
            undiscovered.collect(),
        )
    }

    async fn configure(&mut self, endpoint: &Endpoint) -> Result<(), Error> {
        let Self { context, coverage, cli_config, git_config, folder, .. } = self;
        git_config.write(coverage.direct_urls.iter().cloned())?;
        cli_config.discover(context, &Relay::new(&context.network)?, coverage).await?;
        Ok(private_file::replace(&folder.path().join(CLI_CONFIG), &cli_config.text(context, coverage, endpoint))?)
    }

    /// Where modules are read, to follow their calls.
    fn staging(&self) -> Cache {
        Cache::new(&self.folder.path().join("staging"), Access::Push, &self.context.events)
    }
}

fn catalog(
    context: &Context,
    from: &StoreLocation,
    journal: &Journal,
    git_config: &Arc<GitConfig>,
    temporary: &Path,
) -> Result<Catalog, Error> {
    let mut catalog = Catalog::open(context, from)?;
    let git_config = git_config.clone();
    // A module that is `direct` may be in any git repository.
    let relay = Relay::new(&context.network)?.on_location(move |location| {
        Ok(git_config.write(GitSource::parse(location).and_then(Result::ok).map(|source| source.url))?)
    });
    catalog.consumer = Some((journal.clone(), relay));
    // A loopback address is that of an `exec` around this one.
    let own_host = context.network.environment.text(TERRAGRUNT_HOST).filter(|host| !host.starts_with("127.0.0.1:"));
    if let Some(host) = own_host.and_then(|host| Hostname::from_ascii(host).ok()) {
        catalog.default_hosts = vec![host];
    }
    if let Source::Store(Store::Registry(registry)) = &mut catalog.source {
        let (layout, fallback) = (context.config.options.layout.clone(), temporary.join("layout"));
        registry.cache = Some(PullThrough::new(move || {
            Layout::open_for_writing(&layout, identity::in_layout, Durability::Cache).or_else(|error| {
                tracing::error!("packages are not kept for later runs: {error}; pass another folder as `--layout`");
                Layout::create(&fallback)
            })
        }));
    }
    Ok(catalog)
}
