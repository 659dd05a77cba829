//! One run of `exec`: the files and variables that lead its command to the store.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use estate::Scope;
use futures::future::{OptionFuture, join3};
use logins::Environment;
use mirror::commands::{Consumer, Roots};
use mirror::{Context, Error, InitCommand, Item, KeptModules, KeptSources, Relay, Resolution};
use model::{GitSource, Hostname, StoreLocation};
use oci::TemporaryFolder;

use super::enclosing::{self, CLI_CONFIG};
use super::endpoint::Endpoint;
use super::exec_cli_config::CliConfig;
use super::exec_git::GitConfig;
use super::exec_init::{Prepared, Preparer};
use super::exec_terragrunt::{DEFAULT_HOST, Units};
use super::intent::{Intent, Reach};
use super::private_file;
use super::redirects::Redirects;
use crate::inits::{Backend, Inits};

/// Where Go looks for certificates on Linux unless `SSL_CERT_DIR` is set.
const CERTIFICATE_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

pub struct Exec {
    context: Arc<Context>,
    intent: Intent,
    consumer: Arc<Consumer>,
    redirects: Redirects,
    cli_config: CliConfig,
    git_config: Arc<GitConfig>,
    units: Units,
    kept_sources: KeptSources,
    /// The root module in the command's folder, and whether all of its modules were found.
    top: Option<(Resolution, bool)>,
    /// The set, if that has been read.
    set: Option<Resolution>,
    has_unread_roots: bool,
    /// Whether a root module that has been read may call a module that was not found.
    has_unknown_modules: bool,
    inits: Arc<Inits>,
    /// The command, if that is an `init`.
    own_init: Option<Prepared>,
    /// Those of the command, if that is a `get`.
    own_modules: Option<KeptModules>,
    endpoint: Option<Endpoint>,
    #[cfg(unix)]
    socket: Option<tokio::net::UnixListener>,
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
        let folder = TemporaryFolder::new()?;
        let git_config = Arc::new(GitConfig::new(folder.path(), &context.config.settings.direct).await);
        // A loopback address is that of an `exec` around this one.
        let own_host = context.user().environment.text(DEFAULT_HOST).filter(|host| !host.starts_with("127.0.0.1:"));
        let own_host = own_host.and_then(|host| Hostname::from_ascii(host).ok());
        let consumer =
            Arc::new(Consumer::open(context.clone(), from, relay(&context, &git_config)?, own_host, folder.path())?);

        let (config, cli_config, mut redirects) = (&context.config, CliConfig::load(&context)?, Redirects::default());
        redirects.add_hosts(config, config.named_hosts().chain(consumer.catalog().hosts()?).chain(cli_config.hosts()));
        let mut exec = Self {
            context,
            intent,
            consumer,
            redirects,
            cli_config,
            git_config,
            units: Units::default(),
            kept_sources: KeptSources::default(),
            top: None,
            set: None,
            has_unread_roots: false,
            has_unknown_modules: false,
            inits: Arc::default(),
            own_init: None,
            own_modules: None,
            endpoint: None,
            #[cfg(unix)]
            socket: super::exec_socket::bind(folder.path()),
            read_folders: BTreeSet::new(),
            dependencies: BTreeSet::new(),
            folder,
        };
        Box::pin(exec.survey()).await?;
        exec.kept_sources.renew()?;
        Ok(exec)
    }

    async fn survey(&mut self) -> Result<(), Error> {
        let (sets, own) = (self.context.config.sets.clone(), [self.intent.folder.clone()]);
        // A folder that others call as a module is no root to a search, but the command may still run in it.
        self.top =
            self.read(self.intent.init.clone().map_or_else(|| Roots::In(own.to_vec(), Scope::Top), Roots::Of)).await?;
        let own_generic_hosts = self.redirects.generic_hosts.clone();
        let is_whole = |(top, _): &(Resolution, _)| {
            top.unreadable.is_empty() && !top.roots.iter().any(|it| it.root.is_incomplete())
        };
        let (reads_folder, reads_set) = match self.intent.reach {
            Reach::Nothing => (false, false),
            Reach::Root => (false, !self.top.as_ref().is_some_and(is_whole)),
            Reach::CopiedRoot => (false, true),
            Reach::Units => (!sets.contains(&own[0]), true),
            Reach::Set => (sets.is_empty(), true),
        };
        if reads_folder && has_subfolder(&own[0]) {
            self.read(Roots::In(own.into(), Scope::Tree)).await?;
        }
        if reads_set && !sets.is_empty() {
            self.set = self.read(Roots::In(sets, Scope::Tree)).await?.map(|(set, _)| set);
        }
        loop {
            let unread: Vec<_> = self.dependencies.difference(&self.read_folders).cloned().collect();
            if unread.is_empty() {
                break;
            }
            self.read(Roots::In(unread.clone(), Scope::Top)).await?;
            self.read_folders.extend(unread);
        }
        if self.intent.reach == Reach::Root && !own_generic_hosts.is_empty() {
            self.redirects.generic_hosts = own_generic_hosts;
        }
        Ok(())
    }

    /// Also returns whether all of their modules were found.
    async fn read(&mut self, roots: Roots) -> Result<Option<(Resolution, bool)>, Error> {
        let read = self.consumer.read(&roots).await;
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
        let is_known = self.intent.reach != Reach::Nothing
            && self.consumer.follow_calls(&mut resolution, &roots, self.intent.upgrades).await;
        self.has_unknown_modules |= !is_known;
        self.redirects.add_roots(&self.context.config, &resolution);
        if may_run_terragrunt {
            self.units.note_constraints(&resolution);
            self.kept_sources.note(&self.context.config, &resolution, self.intent.download_dir.as_deref());
            let roots = || resolution.roots.iter().map(|it| &it.root);
            self.read_folders.extend(roots().map(|root| estate::real_path(&root.path)));
            self.dependencies.extend(roots().flat_map(|root| &root.dependencies).map(|path| estate::real_path(path)));
        }
        Ok(Some((resolution, is_known)))
    }

    pub fn backend(&self) -> Backend {
        let is_known = self.intent.reach == Reach::Units && !self.intent.has_other_sources && !self.has_unread_roots;
        let has_known_modules = is_known && !self.has_unknown_modules;
        Backend { consumer: self.consumer.clone(), inits: self.inits.clone(), has_known_modules }
    }

    /// The folder that the command's `PATH` starts with, where there are wrappers.
    pub fn programs_folder(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    /// Writes the command's configuration, and returns the variables to add to its environment.
    pub async fn prepare(&mut self, endpoint: &Endpoint) -> Result<Vec<(String, OsString)>, Error> {
        let programs = self.programs_folder();
        fs_err::create_dir(&programs)?;
        let Self { context, redirects, cli_config, git_config, folder, .. } = self;
        let (environment, folder) = (&context.user().environment, folder.path());
        let mut variables = git_config.start(environment, endpoint, redirects, &programs)?;
        cli_config.discover(context, &Relay::new(context)?, redirects).await?;
        private_file::replace(&folder.join(CLI_CONFIG), &cli_config.text(context, redirects, endpoint, ""))?;
        let mut set = |name: &str, value: OsString| variables.push((name.to_owned(), value));
        set("TF_CLI_CONFIG_FILE", folder.join(CLI_CONFIG).into());
        set(enclosing::VARIABLE, folder.into());
        let (timeout, seconds) = InitCommand::TIMEOUT;
        if environment.text(timeout).is_none() {
            set(timeout, seconds.to_string().into());
        }
        if let Some(path) = environment.path("PATH").filter(|_| cfg!(unix))
            && let Ok(path) = std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&path)))
        {
            set("PATH", path);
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
        self.endpoint = Some(endpoint.clone());
        Ok(variables)
    }

    /// Gets ready for the command if that is an `init` or a `get`, given the `environment` that it has so far. Returns more variables.
    pub async fn prepare_init(&mut self, environment: Environment) -> Result<Vec<(String, OsString)>, Error> {
        if let Some(get) = &self.intent.get {
            self.own_modules = self.consumer.prepare_modules(get, self.top.as_ref().map(|(root, _)| root))?;
        }
        let Some(own) = &self.intent.init else { return Ok(Vec::new()) };
        let (mut command, mut top) =
            (InitCommand::new(own.program(), own.folder.clone(), environment), self.top.take());
        command.may_differ = own.may_differ;
        let has_known_modules = top.as_ref().is_some_and(|(_, is_known)| *is_known);
        let prepared =
            self.preparer().prepare(command.into(), top.as_mut().map(|(root, _)| root), has_known_modules).await?;
        self.top = top;
        Ok(self.own_init.insert(prepared).variables.clone())
    }

    fn preparer(&self) -> Preparer<'_> {
        let Self { context, consumer, inits, cli_config, git_config, redirects, endpoint, folder, .. } = self;
        let (endpoint, folder) = (endpoint.as_ref().expect("the command has been prepared for"), folder.path());
        Preparer { context, consumer, inits, cli_config, git_config, redirects, endpoint, folder }
    }

    /// Whether Terragrunt is told to take `tfr:///` sources from us.
    fn is_default_host(&self) -> bool {
        let Intent { has_provider_cache, upgrades, .. } = self.intent;
        let does_harm = has_provider_cache && self.units.are_better_without_variable(upgrades);
        !does_harm && !self.context.config.is_direct(&self.consumer.catalog().default_host().to_string())
    }

    /// The work to do while the command runs. It can be dropped at any point.
    pub async fn assist(&mut self) {
        let known =
            if self.context.config.sets.is_empty() { self.top.take().map(|(top, _)| top) } else { self.set.take() };
        let own_init = OptionFuture::from(self.own_init.as_ref().map(|own| own.init.fetch_ahead()));
        let other_inits = async {
            #[cfg(unix)]
            if let Some(socket) = &self.socket {
                super::exec_socket::serve(socket, &self.preparer()).await;
            }
        };
        Box::pin(join3(own_init, other_inits, self.consumer.prefetch(known))).await;
    }

    /// The work to do when the command has ended. Returns the lock file if that was written for it.
    pub async fn finish(&mut self, has_succeeded: bool) -> Result<Option<PathBuf>, Error> {
        let lock_file = self.own_init.take().map_or(Ok(None), |own| own.finish(has_succeeded));
        self.consumer.finish().await;
        self.kept_sources.record();
        if self.is_default_host() {
            self.units.restore_constraints()?;
        }
        Ok(lock_file?)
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
