//! One run of `exec`: the files and variables that lead its command to the store.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use estate::Scope;
use futures::future::{FutureExt, LocalBoxFuture, join};
use mirror::commands::{Consumer, read_in_background};
use mirror::{Catalog, Context, Error, Item, Relay, Resolution};
use model::{GitSource, Hostname, StoreLocation};
use oci::TemporaryFolder;
use tokio::time::{Instant, timeout_at};

use super::endpoint::Endpoint;
use super::exec_cli_config::CliConfig;
use super::exec_git::GitConfig;
use super::private_file;
use super::redirects::Redirects;

/// How long the command waits for the search of the set. What is found later is added to its configuration then.
const SEARCH_WAIT: Duration = Duration::from_millis(30);
/// The root module that the command runs in takes milliseconds to read, and must not be missed on a busy machine.
const TOP_ROOT_WAIT: Duration = Duration::from_millis(500);
/// A folder with more entries is not waited for in that way.
const MAX_TOP_ENTRIES: usize = 500;

const TERRAGRUNT_HOST: &str = "TG_TF_DEFAULT_REGISTRY_HOST";
/// Where Go looks for certificates on Linux unless `SSL_CERT_DIR` is set.
const CERTIFICATE_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";
const CLI_CONFIG: &str = "tofurc";

pub struct Exec {
    context: Arc<Context>,
    consumer: Arc<Consumer>,
    redirects: Redirects,
    cli_config: CliConfig,
    git_config: Arc<GitConfig>,
    /// The search of the set, while it is still running.
    search: Option<LocalBoxFuture<'static, Resolution>>,
    /// The command's configuration has the user's tokens, so only the user can open this.
    folder: TemporaryFolder,
}

impl Exec {
    /// A registry is not contacted.
    pub async fn open(context: Context, from: &StoreLocation) -> Result<Self, Error> {
        let (context, started) = (Arc::new(context), Instant::now());
        let (config, top) = (&context.config, read_in_background(&context, Scope::Top));
        let mut search = read_in_background(&context, Scope::Tree).boxed_local();
        let temporary = std::path::absolute(std::env::temp_dir())?;
        TemporaryFolder::remove_abandoned(&temporary);
        let folder = TemporaryFolder::new_in(&temporary)?;
        let git_config = Arc::new(GitConfig::new(folder.path(), &config.settings.direct).await);
        // A loopback address is that of an `exec` around this one.
        let own_host = context.user().environment.text(TERRAGRUNT_HOST).filter(|host| !host.starts_with("127.0.0.1:"));
        let own_host = own_host.and_then(|host| Hostname::from_ascii(host).ok());
        let consumer =
            Arc::new(Consumer::open(context.clone(), from, relay(&context, &git_config)?, own_host, folder.path())?);

        let (cli_config, mut redirects) = (CliConfig::load(&context)?, Redirects::default());
        redirects.add_hosts(config, config.named_hosts().chain(consumer.catalog.hosts()?).chain(cli_config.hosts()));
        let found = timeout_at(started + SEARCH_WAIT, &mut search).await;
        if let Ok(resolution) = &found {
            redirects.add_roots(config, resolution);
        }
        let is_small = config.set_paths.iter().flat_map(std::fs::read_dir).flatten().nth(MAX_TOP_ENTRIES).is_none();
        // A folder that others call as a module is no root to the search, but the command may still run in it.
        if let Ok(resolution) = timeout_at(started + if is_small { TOP_ROOT_WAIT } else { SEARCH_WAIT }, top).await {
            redirects.add_roots(config, &resolution);
        }
        let search = found.is_err().then_some(search);
        Ok(Self { context, consumer, redirects, cli_config, git_config, search, folder })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.consumer.catalog.clone()
    }

    /// Writes the command's configuration, and returns the variables to add to its environment.
    pub async fn prepare(&mut self, endpoint: &Endpoint) -> Result<Vec<(String, OsString)>, Error> {
        let mut variables = self.git_config.start(&self.context.user().environment, endpoint)?;
        self.configure(endpoint).await?;
        let (environment, folder) = (&self.context.user().environment, self.folder.path());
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
        if !self.context.config.is_direct(&self.consumer.catalog.default_host().to_string()) {
            set(TERRAGRUNT_HOST, endpoint.https.to_string().into());
        }
        Ok(variables)
    }

    /// The work to do while the command runs. It can be dropped at any point.
    pub async fn assist(&mut self, endpoint: &Endpoint) {
        let consumer = self.consumer.clone();
        let finish_search = async {
            let (Some(search), before) = (self.search.take(), self.redirects.clone()) else { return };
            self.redirects.add_roots(&self.context.config, &search.await);
            if self.redirects != before
                && let Err(error) = self.configure(endpoint).await
            {
                tracing::warn!("{error}");
            }
        };
        join(Box::pin(consumer.prefetch()), finish_search).await;
    }

    /// What the mirror lacked or got wrong, and warnings, for when the command has failed.
    pub async fn explain(&self, one_root: bool) -> (Vec<Item>, Vec<String>) {
        let undiscovered = self.cli_config.undiscovered.iter().map(|(host, reason)| {
            format!(
                "the command could not use the other services of `{host}`, such as a state backend, because they could \
                 not be discovered: {reason}; a `host` block in your CLI configuration can list them"
            )
        });
        (Box::pin(self.consumer.explain(one_root, &self.redirects.hosts)).await, undiscovered.collect())
    }

    async fn configure(&mut self, endpoint: &Endpoint) -> Result<(), Error> {
        let Self { context, redirects, cli_config, git_config, folder, .. } = self;
        git_config.write(redirects.direct_urls.iter().cloned())?;
        cli_config.discover(context, &Relay::new(context)?, redirects).await?;
        Ok(private_file::replace(&folder.path().join(CLI_CONFIG), &cli_config.text(context, redirects, endpoint))?)
    }
}

/// A module that is `direct` may be in any git repository, which git must then be allowed to reach.
fn relay(context: &Context, git_config: &Arc<GitConfig>) -> Result<Relay, Error> {
    let git_config = git_config.clone();
    Ok(Relay::new(context)?.on_location(move |location| {
        Ok(git_config.write(GitSource::parse(location).and_then(Result::ok).map(|source| source.url))?)
    }))
}
