//! Runs a command and prints its result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mirror::commands::{self, Ask, ExportFormat, ExportOptions, InstallOptions, LockOptions, VerifyOptions};
use mirror::{CacheSettings, Catalog, Context, Mode, Options, Output, Report, Upgrades};
use model::{Modules, Platform, Platforms, StoreLocation};
use serve::{Audience, Server};

use crate::arguments::{
    Arguments, Command, ConfigFormat, ExecFlags, Format, Install, Lock, Look, MirrorFlags, Release, Serve, Shim,
    Transfer, Upgrade,
};
use crate::command_line::CommandLine;
use crate::error::Error;
use crate::flags::{self, Apply, Destination, Global};
use crate::queued::Queued;
use crate::terminal::Terminal;
use crate::{access_log, exec, hint, init, json, newer, shim, signal, stores, summary};

/// The options so far, and where the run's events go.
struct Setup<'a> {
    options: Options,
    global: &'a Global,
    terminal: &'a Arc<Terminal>,
}

enum Outcome {
    Report(Report),
    /// The text is printed in place of the report's items.
    Document(String, Report),
    /// The command has printed a result of its own, and this is its exit code.
    Exit(i32),
}

/// Returns the exit code.
pub(crate) async fn run(Arguments { command, global }: Arguments, terminal: &Arc<Terminal>) -> Result<i32, Error> {
    let mut setup = Setup { options: global.options(), global: &global, terminal };
    let summary_file = global.summary.as_deref().map(summary::open).transpose()?;
    let (document, report) = match setup.operate(command).await? {
        Outcome::Report(report) => (None, report),
        Outcome::Document(text, report) => (Some(text), report),
        Outcome::Exit(code) => return Ok(code),
    };
    let dry_run = setup.options.mode == Mode::DryRun;
    terminal.clear();
    let items = || if global.json { json::document(&report, dry_run) } else { terminal.rows(&report) };
    let result = document.unwrap_or_else(items);
    terminal.result(&result)?;
    terminal.conclude(&report, &result, dry_run);
    if let Some(file) = summary_file {
        summary::append(file, &report, dry_run)?;
    }
    Ok(exit_code(&report))
}

impl Setup<'_> {
    async fn operate(&mut self, command: Command) -> Result<Outcome, Error> {
        let report = match command {
            Command::Init { store, programs } => return self.init(&store, &programs).await,
            Command::Build { transfer } => self.build(&transfer).await?,
            Command::Publish { destination, transfer } => self.publish(&destination, &transfer).await?,
            Command::Export { output, format, since, split, sign, transfer } => {
                let format = if matches!(format, Format::Bundle) {
                    ExportFormat::Bundle
                } else {
                    ExportFormat::FilesystemMirror
                };
                self.export(&transfer, &ExportOptions { output, format, since, split, sign }).await?
            }
            Command::Import { bundles, sha256, destination, modules, strictness, moving } => {
                let context = self.with_all_platforms(&[&modules, &strictness, &moving])?;
                let sha256: Vec<_> = sha256.into_iter().flat_map(|it| it.0).collect();
                commands::import(&context, &bundles, &sha256, &self.destination(&context, &destination)?).await?
            }
            Command::Release(release) => self.release(release).await?,
            Command::Check { consumers, set, mirror } => self.check(consumers, set, &mirror).await?,
            Command::Lock(flags) => self.lock(flags).await?,
            Command::Upgrade(flags) => self.upgrade(flags).await?,
            Command::Outdated { consumers, mirror } => return self.outdated(consumers, &mirror).await,
            Command::Why { name, consumers, mirror } => {
                let (name, (context, from)) = (flags::name(&name)?, self.explaining(consumers, &mirror)?);
                commands::why(&context, from.as_ref(), &name).await?
            }
            Command::Sbom { all, look } => {
                let (context, from) = self.reading(look.sets, &look.mirror)?;
                let (text, report) = commands::sbom(&context, &from, all.all).await?;
                return Ok(Outcome::Document(text, report));
            }
            Command::List { all, look } => {
                let (context, from) = self.reading(look.sets, &look.mirror)?;
                commands::list(&context, &from, all.all).await?
            }
            Command::Verify { deep, upstream, shard, look } => {
                shard.apply(&mut self.options)?;
                let (context, from) = self.reading(look.sets, &look.mirror)?;
                commands::verify(&context, &from, VerifyOptions { deep, upstream }).await?
            }
            Command::Prune { sets, keep, denied, yes, dry_run, mirror } => {
                dry_run.apply(&mut self.options)?;
                let (context, from) = self.reading(sets, &mirror)?;
                if yes {
                    self.name_destination(&context, "deleting from", &from);
                }
                if denied {
                    commands::prune_denied(&context, &from, yes).await?
                } else {
                    commands::prune(&context, &from, keep.unwrap_or(0), yes).await?
                }
            }
            Command::Doctor { sets, destination, choice } => {
                self.options.sets = sets;
                let context = self.probing(&choice)?;
                if !self.global.quiet {
                    self.terminal.status(&shim::status());
                }
                commands::doctor(&context, &stores::destination(&context.config, destination.to.as_deref())?).await?
            }
            Command::Install(Install::Tofu { constraints, store, output, platform }) => {
                let (context, platform) = (self.context(&[])?, platform.unwrap_or_else(Platform::current));
                let options = InstallOptions { version: constraints, platform, output };
                commands::install_tofu(
                    &context,
                    &stores::mirror(&context.config, store.from.as_deref(), "--from")?,
                    &options,
                )
                .await?
            }
            Command::Trim { max_size, dry_run } => {
                self.options.cache.max_size = max_size.unwrap_or(self.options.cache.max_size);
                let context = self.context(&[&dry_run])?;
                if let Some(folder) = context.config.cache.folder().filter(|_| !self.global.quiet) {
                    self.terminal.status(&format!("trimming `{}`", folder.display()));
                }
                commands::trim(&context).await?
            }
            Command::Config { format, look } => return self.config(format, look).await.map(Outcome::Exit),
            Command::Exec { sets, command, mirror } => {
                let line = CommandLine(command);
                return Box::pin(self.exec(sets, &line, &mirror)).await.map(Outcome::Exit).map_err(|error| {
                    if line.has_detailed_exit_code() { Error::BeforePlan(Box::new(error)) } else { error }
                });
            }
            Command::Shim(command) => return self.shim(command).map(|()| Outcome::Exit(0)),
            Command::Serve(flags) => return self.serve(flags).await.map(|()| Outcome::Exit(0)),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::documented(), "tofumirror", &mut script);
                return self.terminal.result(&String::from_utf8_lossy(&script)).map(|()| Outcome::Exit(0));
            }
        };
        Ok(Outcome::Report(report))
    }

    async fn init(&mut self, store: &str, programs: &dyn Apply) -> Result<Outcome, Error> {
        let to = stores::parse(Some(store), "STORE")?.expect("it was given");
        let project = commands::init(&self.probing(programs)?, &to).await?;
        init::warning(&project).inspect(|warning| self.terminal.warning(warning));
        let text = if self.global.json {
            let output = Some(Output::of(vec![project.file]));
            json::document(&Report { output, ..Report::default() }, false)
        } else {
            init::next_steps(&project, &self.global.connection_variables())
        };
        self.terminal.result(&text).map(|()| Outcome::Exit(0))
    }

    async fn build(&mut self, transfer: &Transfer) -> Result<Report, Error> {
        let context = self.transferring(transfer)?;
        let to = StoreLocation::Path(
            context.config.cache.layout.clone().unwrap_or_else(|| CacheSettings::BUILD_LAYOUT.into()),
        );
        self.name_destination(&context, "writing to", &to);
        Ok(commands::build(&context, stores::source(transfer.from.as_deref(), Some(&to))?.as_ref()).await?)
    }

    async fn publish(&mut self, destination: &Destination, transfer: &Transfer) -> Result<Report, Error> {
        let context = self.transferring(transfer)?;
        let (from, to) = (transfer.from.as_deref(), self.destination(&context, destination)?);
        // Within one registry, `--modules-to` can give the modules other names.
        let may_be_same = self.options.modules_to.is_some() && !stores::is_from_variable(from);
        Ok(commands::publish(&context, stores::source(from, (!may_be_same).then_some(&to))?.as_ref(), &to).await?)
    }

    async fn export(&mut self, transfer: &Transfer, options: &ExportOptions) -> Result<Report, Error> {
        if options.format != ExportFormat::Bundle
            && (options.split.is_some() || options.sign.is_some() || !options.since.is_empty())
        {
            return Err(Error::BundleOnlyFlags);
        }
        let (context, from) = (self.transferring(transfer)?, stores::source(transfer.from.as_deref(), None)?);
        let report = commands::export(&context, from.as_ref(), options).await?;
        if report.has_failures() {
            let hint = stores::export_hint(&context.config, from.as_ref());
            self.terminal.error("nothing was written, because an export fails if any of its items fails", hint);
        }
        Ok(report)
    }

    async fn config(&mut self, format: ConfigFormat, look: Look) -> Result<i32, Error> {
        // The mirror need not be up yet.
        (self.options.sets, self.options.retries) = (look.sets, self.options.retries.min(1));
        self.apply(&[&look.mirror.choice, &look.mirror.strictness])?;
        if matches!(format, ConfigFormat::Git) {
            self.options.modules = Some(Modules::All);
        }
        let context = self.context(&[])?;
        let from = stores::mirror(&context.config, look.mirror.store.from.as_deref(), "--from")?;
        let (text, report) = match format {
            ConfigFormat::Tofu => serve::client::cli_config(&context, &from).await?,
            ConfigFormat::Git => serve::client::git_config(&context, &from).await?,
        };
        self.terminal.result(&if self.global.json { json::config(&text, &report) } else { text })?;
        Ok(exit_code(&report))
    }

    async fn exec(&mut self, sets: Vec<PathBuf>, line: &CommandLine, flags: &ExecFlags) -> Result<i32, Error> {
        self.options.sets = sets;
        self.apply(&[&flags.programs, &flags.exclude, &flags.variables, &flags.modules, &flags.signatures])?;
        self.options.programs = line.program().map(|program| vec![program]).or(self.options.programs.take());
        self.options.working_folder = line.working_folder();
        let terminal = self.terminal.clone();
        let environment = line.environment_for_reading(std::env::vars_os());
        let context = Context::new(self.options.clone(), environment, move |event| terminal.observe_for_exec(event))?;
        let from = stores::mirror(&context.config, flags.store.from.as_deref(), "--from")?;
        exec::run(context, &from, line, self.terminal).await
    }

    fn shim(&self, command: Shim) -> Result<(), Error> {
        let (files, text) = match command {
            Shim::Install { folder, name } => shim::install(folder, name)?,
            Shim::Uninstall { folder } => shim::uninstall(folder)?,
        };
        let report = Report { output: Some(Output::of(files)), ..Report::default() };
        self.terminal.result(&if self.global.json { json::document(&report, false) } else { text })
    }

    async fn serve(&mut self, flags: Serve) -> Result<(), Error> {
        let context = self.context(&[&flags.modules])?;
        let from = stores::mirror(&context.config, flags.store.as_deref(), "STORE")?;
        let tls = flags.tls_cert.as_deref().zip(flags.tls_key.as_deref());
        let audience = match &flags.tokens {
            Some(file) => Audience::Holders { file, url_lifetime: Duration::from_secs(flags.url_lifetime.into()) },
            None if flags.allow_anonymous => Audience::Anyone,
            None => Audience::Unstated,
        };
        let catalog = Catalog::open(&context, &from)?;
        let mut server = Server::bind(catalog, flags.listen, tls, audience, self.options.timeout).await?;
        let (log, messages) = (Queued::new(std::io::stdout()), self.terminal.queue_messages());
        if !self.global.quiet {
            let (log, as_json) = (log.clone(), self.global.json);
            server = server.with_access_log(move |access| log.write(access_log::line(&access, as_json) + "\n"));
        }
        server.risks().into_iter().for_each(|risk| self.terminal.warning(hint::risk(risk)));
        let ready = format!("serving at {}", server.url());
        server.run(async { _ = signal::listen().await }, || self.terminal.status(&ready)).await;
        log.flush();
        messages.flush();
        Ok(())
    }

    async fn release(&mut self, release: Release) -> Result<Report, Error> {
        Ok(match release {
            Release::Provider { address, folder, signing_key, destination, strictness, writing } => {
                let context = self.with_all_platforms(&[&strictness, &writing])?;
                commands::release_provider(
                    &context,
                    &address,
                    &folder,
                    signing_key.as_deref(),
                    &self.destination(&context, &destination)?,
                )
                .await?
            }
            Release::Module { address, number, folder, destination, modules, writing } => {
                let context = self.with_all_platforms(&[&modules, &writing])?;
                commands::release_module(
                    &context,
                    &address,
                    &number,
                    &folder,
                    &self.destination(&context, &destination)?,
                )
                .await?
            }
        })
    }

    async fn lock(&mut self, flags: Lock) -> Result<Report, Error> {
        let Lock { consumers, upstream, upgrade, migrate, check, trust_mirror, remove_unused, keys, dry_run, mirror } =
            flags;
        dry_run.apply(&mut self.options)?;
        let (upgrades, accepted_keys) = (if upgrade { Upgrades::All } else { Upgrades::None }, keys.accept_key);
        let options =
            LockOptions { upgrades, migrate, check, trust_mirror, remove_unused, accepted_keys, keeps_hashes: false };
        if !upstream {
            let (context, from) = self.reading(consumers, &mirror)?;
            return Ok(Box::pin(commands::lock(&context, Ask::Mirror(&from), &options)).await?);
        }
        stores::check_not_with("--upstream", mirror.store.from.as_deref())?;
        let (context, from) = self.explaining(consumers, &mirror)?;
        Ok(Box::pin(commands::lock(&context, Ask::Origins(from.as_ref()), &options)).await?)
    }

    async fn upgrade(&mut self, flags: Upgrade) -> Result<Report, Error> {
        let names = flags.names.iter().map(|name| flags::name(name)).collect::<Result<_, _>>()?;
        let context = self.context(&[&flags.dry_run, &flags.choice, &flags.strictness])?;
        let mirror = stores::mirror_if_any(&context.config, flags.from.as_deref())?;
        let ask = ask(flags.from.is_some(), mirror.as_ref());
        Ok(Box::pin(commands::upgrade(&context, ask, names, flags.keys.accept_key)).await?)
    }

    async fn outdated(&mut self, consumers: Vec<PathBuf>, flags: &MirrorFlags) -> Result<Outcome, Error> {
        let (context, mirror) = self.explaining(consumers, flags)?;
        let report = Box::pin(commands::outdated(&context, ask(flags.store.from.is_some(), mirror.as_ref()))).await?;
        Ok(if self.global.json { Outcome::Report(report) } else { Outcome::Document(newer::rows(&report), report) })
    }

    async fn check(
        &mut self,
        consumers: Vec<PathBuf>,
        set: Vec<PathBuf>,
        flags: &MirrorFlags,
    ) -> Result<Report, Error> {
        if set.is_empty() {
            let (context, from) = self.reading(consumers, flags)?;
            return Ok(commands::check_store(&context, &from).await?);
        }
        stores::check_not_with("--set", flags.store.from.as_deref())?;
        let consumers = if consumers.is_empty() { vec![".".into()] } else { consumers };
        self.options.sets = set;
        self.options.other_paths.clone_from(&consumers);
        self.apply(&[&flags.choice, &flags.strictness])?;
        // Here the flag gives the platforms of the root modules, and the settings give those of the set.
        let platforms = self.options.platforms.take();
        Ok(commands::check_set(&self.context(&[])?, &consumers, platforms.as_ref())?)
    }

    fn apply(&mut self, groups: &[&dyn Apply]) -> Result<(), Error> {
        groups.iter().try_for_each(|group| group.apply(&mut self.options))
    }

    fn context(&mut self, groups: &[&dyn Apply]) -> Result<Context, Error> {
        self.apply(groups)?;
        let terminal = self.terminal.clone();
        let context =
            Context::new(self.options.clone(), std::env::vars_os().collect(), move |event| terminal.observe(event))?;
        self.terminal.use_settings(context.config.settings_file.as_deref());
        Ok(context)
    }

    fn transferring(&mut self, transfer: &Transfer) -> Result<Context, Error> {
        self.options.sets.clone_from(&transfer.sets);
        self.context(&[&transfer.choice, &transfer.strictness, &transfer.moving])
    }

    /// For a command that only tries a registry, and should finish in seconds.
    fn probing(&mut self, flags: &dyn Apply) -> Result<Context, Error> {
        self.options.retries = self.options.retries.min(1);
        self.options.timeout = self.options.timeout.min(Duration::from_secs(10));
        self.context(&[flags])
    }

    fn destination(&self, context: &Context, flag: &Destination) -> Result<StoreLocation, Error> {
        stores::destination(&context.config, flag.to.as_deref())
            .inspect(|to| self.name_destination(context, "publishing to", to))
    }

    /// A variable or a file far above may have chosen it.
    fn name_destination(&self, context: &Context, action: &str, store: &StoreLocation) {
        if self.options.mode == Mode::Execute {
            let settings = context
                .config
                .settings_file
                .as_ref()
                .map(|file| format!(", with the settings in `{}`", file.display()));
            self.terminal.say_at_start(format!("{action} `{}`{}", store.short(), settings.unwrap_or_default()));
        }
    }

    /// For a source that is published completely, whatever platforms the settings have.
    fn with_all_platforms(&mut self, groups: &[&dyn Apply]) -> Result<Context, Error> {
        self.options.platforms = Some(Platforms::All);
        self.context(groups)
    }

    fn reading(&mut self, sets: Vec<PathBuf>, flags: &MirrorFlags) -> Result<(Context, StoreLocation), Error> {
        let context = self.with_sets(sets, flags)?;
        let from = stores::mirror(&context.config, flags.store.from.as_deref(), "--from")?;
        Ok((context, from))
    }

    /// Like [`Setup::reading`], for a command that can do without a mirror.
    fn explaining(
        &mut self,
        sets: Vec<PathBuf>,
        flags: &MirrorFlags,
    ) -> Result<(Context, Option<StoreLocation>), Error> {
        let context = self.with_sets(sets, flags)?;
        let from = stores::mirror_if_any(&context.config, flags.store.from.as_deref())?;
        Ok((context, from))
    }

    fn with_sets(&mut self, sets: Vec<PathBuf>, flags: &MirrorFlags) -> Result<Context, Error> {
        self.options.sets = sets;
        self.context(&[&flags.choice, &flags.strictness])
    }
}

/// For a command that asks the origins, unless `--from` has named the `mirror`.
fn ask(is_named: bool, mirror: Option<&StoreLocation>) -> Ask<'_> {
    mirror.filter(|_| is_named).map_or(Ask::Origins(mirror), Ask::Mirror)
}

fn exit_code(report: &Report) -> i32 {
    let has_integrity_error =
        report.items.iter().any(|item| item.error.as_ref().is_some_and(mirror::Error::is_integrity));
    if has_integrity_error { 3 } else { i32::from(report.has_failures()) }
}
