//! One run of `exec`: the files and variables that lead its command to the store.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use estate::Scope;
use mirror::commands::Consumer;
use mirror::{Catalog, Context, Error, Item, Relay, Resolution};
use model::{GitSource, Hostname, StoreLocation};
use oci::TemporaryFolder;

use super::endpoint::Endpoint;
use super::exec_cli_config::CliConfig;
use super::exec_git::GitConfig;
use super::exec_terragrunt::{DEFAULT_HOST, Units};
use super::private_file;
use super::redirects::Redirects;

/// Where Go looks for certificates on Linux unless `SSL_CERT_DIR` is set.
const CERTIFICATE_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";
const CLI_CONFIG: &str = "tofurc";

/// What the command line shows of the command.
pub struct Intent {
    pub reach: Reach,
    /// The folder that it changes to.
    pub folder: PathBuf,
    /// Whether Terragrunt's provider cache is turned on.
    pub has_provider_cache: bool,
    /// Whether it may replace existing lock files.
    pub upgrades: bool,
}

/// The root modules that a command may install for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It runs in the root module in its folder, and installs nothing.
    Nothing,
    /// That root module.
    Root,
    /// One that it first copies into its folder, which only the set can show.
    CopiedRoot,
    /// Any in its folder or in the set, as for Terragrunt.
    Units,
    /// Any in the set, as for a script.
    Set,
}

impl Reach {
    /// Whether the command may be Terragrunt or start it, and so run in several root modules.
    fn may_run_terragrunt(self) -> bool {
        matches!(self, Self::Units | Self::Set)
    }
}

pub struct Exec {
    context: Arc<Context>,
    intent: Intent,
    consumer: Arc<Consumer>,
    redirects: Redirects,
    cli_config: CliConfig,
    git_config: Arc<GitConfig>,
    units: Units,
    /// What to fetch ahead for, if that has been read.
    prefetched: Option<Resolution>,
    has_unread_roots: bool,
    /// The real paths of the root modules that have been read, and of the units that those depend on.
    read_folders: BTreeSet<PathBuf>,
    dependencies: BTreeSet<PathBuf>,
    /// The command's configuration has the user's tokens, so only the user can open this.
    folder: TemporaryFolder,
}

impl Exec {
    /// A program reads its configuration only when it starts, so this learns of every host that it may ask for.
    ///
    /// A registry is contacted only for the remote modules of the root modules that the command may install for.
    pub async fn open(context: Context, from: &StoreLocation, intent: Intent) -> Result<Self, Error> {
        let context = Arc::new(context);
        let temporary = std::path::absolute(std::env::temp_dir())?;
        TemporaryFolder::remove_abandoned(&temporary);
        let folder = TemporaryFolder::new_in(&temporary)?;
        let git_config = Arc::new(GitConfig::new(folder.path(), &context.config.settings.direct).await);
        // A loopback address is that of an `exec` around this one.
        let own_host = context.user().environment.text(DEFAULT_HOST).filter(|host| !host.starts_with("127.0.0.1:"));
        let own_host = own_host.and_then(|host| Hostname::from_ascii(host).ok());
        let consumer =
            Arc::new(Consumer::open(context.clone(), from, relay(&context, &git_config)?, own_host, folder.path())?);

        let (config, cli_config, mut redirects) = (&context.config, CliConfig::load(&context)?, Redirects::default());
        redirects.add_hosts(config, config.named_hosts().chain(consumer.catalog.hosts()?).chain(cli_config.hosts()));
        let (units, prefetched, has_unread_roots, read_folders, dependencies) = Default::default();
        let mut exec = Self {
            context,
            intent,
            consumer,
            redirects,
            cli_config,
            git_config,
            units,
            prefetched,
            has_unread_roots,
            read_folders,
            dependencies,
            folder,
        };
        Box::pin(exec.survey()).await?;
        Ok(exec)
    }

    async fn survey(&mut self) -> Result<(), Error> {
        let (sets, own) = (self.context.config.sets.clone(), [self.intent.folder.clone()]);
        // A folder that others call as a module is no root to a search, but the command may still run in it.
        let top = self.read(&own, Scope::Top).await?;
        let own_generic_hosts = self.redirects.generic_hosts.clone();
        let is_whole =
            |top: &Resolution| top.unreadable.is_empty() && !top.roots.iter().any(|it| it.root.is_incomplete());
        let (reads_folder, reads_set) = match self.intent.reach {
            Reach::Nothing => (false, false),
            Reach::Root => (false, !top.as_ref().is_some_and(is_whole)),
            Reach::CopiedRoot => (false, true),
            Reach::Units => (!sets.contains(&own[0]), true),
            Reach::Set => (sets.is_empty(), true),
        };
        if reads_folder && has_subfolder(&own[0]) {
            self.read(&own, Scope::Tree).await?;
        }
        self.prefetched = match sets.is_empty() {
            true => top,
            false if reads_set => self.read(&sets, Scope::Tree).await?,
            false => None,
        };
        loop {
            let unread: Vec<_> = self.dependencies.difference(&self.read_folders).cloned().collect();
            if unread.is_empty() {
                break;
            }
            self.read(&unread, Scope::Top).await?;
            self.read_folders.extend(unread);
        }
        if self.intent.reach == Reach::Root && !own_generic_hosts.is_empty() {
            self.redirects.generic_hosts = own_generic_hosts;
        }
        Ok(())
    }

    async fn read(&mut self, paths: &[PathBuf], scope: Scope) -> Result<Option<Resolution>, Error> {
        let read = self.consumer.read(paths, scope).await;
        self.has_unread_roots |= read.is_none();
        let Some(mut resolution) = read else { return Ok(None) };
        // tofu and Terraform run in one root module, whose project is the one in use.
        let may_run_terragrunt = self.intent.reach.may_run_terragrunt();
        if let Some(error) = resolution.ignored_policy.take().filter(|_| may_run_terragrunt) {
            return Err(error);
        }
        if may_run_terragrunt {
            self.units.note_sources(&resolution);
        }
        if self.intent.reach != Reach::Nothing {
            self.consumer.follow_calls(&mut resolution).await;
        }
        self.redirects.add_roots(&self.context.config, &resolution);
        if may_run_terragrunt {
            self.units.note_constraints(&resolution);
            let roots = || resolution.roots.iter().map(|it| &it.root);
            self.read_folders.extend(roots().map(|root| estate::real_path(&root.path)));
            self.dependencies.extend(roots().flat_map(|root| &root.dependencies).map(|path| estate::real_path(path)));
        }
        Ok(Some(resolution))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.consumer.catalog.clone()
    }

    /// Writes the command's configuration, and returns the variables to add to its environment.
    pub async fn prepare(&mut self, endpoint: &Endpoint) -> Result<Vec<(String, OsString)>, Error> {
        let Self { context, redirects, cli_config, git_config, folder, .. } = self;
        let (environment, folder) = (&context.user().environment, folder.path());
        let mut variables = git_config.start(environment, endpoint, redirects)?;
        cli_config.discover(context, &Relay::new(context)?, redirects).await?;
        private_file::replace(&folder.join(CLI_CONFIG), &cli_config.text(context, redirects, endpoint))?;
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
        if self.is_default_host() {
            set(DEFAULT_HOST, endpoint.https.to_string().into());
        }
        Ok(variables)
    }

    /// Whether Terragrunt is told to take `tfr:///` sources from us.
    fn is_default_host(&self) -> bool {
        let Intent { has_provider_cache, upgrades, .. } = self.intent;
        let does_harm = has_provider_cache && self.units.are_better_without_variable(upgrades);
        !does_harm && !self.context.config.is_direct(&self.consumer.catalog.default_host().to_string())
    }

    /// The work to do while the command runs. It can be dropped at any point.
    pub async fn assist(&mut self) {
        Box::pin(self.consumer.prefetch(self.prefetched.take())).await;
    }

    /// The work to do when the command has ended.
    pub fn finish(&self) -> Result<(), Error> {
        self.consumer.finish();
        if self.is_default_host() {
            self.units.restore_constraints()?;
        }
        Ok(())
    }

    /// What the mirror lacked or got wrong, and warnings, for when the command has failed.
    pub async fn explain(&self) -> (Vec<Item>, Vec<String>) {
        let undiscovered = self.cli_config.undiscovered.iter().map(|(host, reason)| {
            format!(
                "the command could not use the other services of `{host}`, such as a state backend, because they could \
                 not be discovered: {reason}; a `host` block in your CLI configuration can list them"
            )
        });
        let unread = self.has_unread_roots.then(|| {
            "the root modules could not be read in time, so the command may have asked a private registry itself"
                .to_owned()
        });
        let one_root = !self.intent.reach.may_run_terragrunt();
        (Box::pin(self.consumer.explain(one_root)).await, undiscovered.chain(unread).collect())
    }
}

fn has_subfolder(folder: &Path) -> bool {
    let is_searched = |(name, path): &(String, PathBuf)| !name.starts_with('.') && path.is_dir();
    estate::folder_entries(folder).is_ok_and(|entries| entries.iter().any(is_searched))
}

/// A module that is `direct` may be in any git repository, which git must then be allowed to reach.
fn relay(context: &Context, git_config: &Arc<GitConfig>) -> Result<Relay, Error> {
    let git_config = git_config.clone();
    Ok(Relay::new(context)?.on_location(move |location| {
        Ok(git_config.write(GitSource::parse(location).and_then(Result::ok).map(|source| source.url))?)
    }))
}
