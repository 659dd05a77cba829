//! Runs a command and prints its result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::CommandFactory;
use mirror::commands::{self, ExportFormat, ExportOptions, InstallOptions, LockOptions, VerifyOptions};
use mirror::{Advice, Catalog, Context, Event, Mode, Options, Report, Warning};
use model::{Modules, Platform, Platforms, StoreLocation};
use serve::{Audience, Server};

use crate::arguments::{
    Arguments, Command, ConfigFormat, ExecFlags, Format, FromFlag, Install, Look, MirrorFlags, Release, Serve, Transfer,
};
use crate::error::Error;
use crate::exec::{self, CommandLine};
use crate::flags::{Apply, Destination, Global, store};
use crate::queued::Queued;
use crate::terminal::Terminal;
use crate::{access_log, hint, json, signal, summary};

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
            Command::Build { transfer } => {
                let (context, from) = self.transferring(transfer)?;
                commands::build(&context, from.as_ref()).await?
            }
            Command::Publish { destination, transfer } => {
                let (context, from) = self.transferring(transfer)?;
                commands::publish(&context, from.as_ref(), &to(&context, &destination)?).await?
            }
            Command::Export { output, format, since, split, transfer } => {
                let format = if matches!(format, Format::Bundle) {
                    ExportFormat::Bundle
                } else {
                    ExportFormat::FilesystemMirror
                };
                if format != ExportFormat::Bundle && (split.is_some() || !since.is_empty()) {
                    return Err(Error::BundleOnlyFlags);
                }
                let (context, from) = self.transferring(transfer)?;
                let report =
                    commands::export(&context, from.as_ref(), &ExportOptions { output, format, since, split }).await?;
                if report.has_failures() {
                    self.terminal.error("nothing was written, because an export fails if any of its items fails", None);
                }
                report
            }
            Command::Import { bundle, sha256, destination, modules, strictness, moving } => {
                let context = self.with_all_platforms(&[&modules, &strictness, &moving])?;
                commands::import(&context, &bundle, sha256, &to(&context, &destination)?).await?
            }
            Command::Release(release) => self.release(release).await?,
            Command::Check { consumers, set, mirror } => self.check(&consumers, set, &mirror).await?,
            Command::Lock { consumers, upgrade, migrate, check, trust_mirror, remove_unused, dry_run, mirror } => {
                dry_run.apply(&mut self.options)?;
                let (context, from) = self.reading(consumers.clone(), &mirror)?;
                let options = LockOptions { upgrade, migrate, check, trust_mirror, remove_unused };
                commands::lock(&context, &consumers, &from, options).await?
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
                if denied {
                    commands::prune_denied(&context, &from, yes).await?
                } else {
                    commands::prune(&context, &from, keep.unwrap_or(0), yes).await?
                }
            }
            Command::Doctor { sets, destination, choice } => {
                // `doctor` should finish in seconds.
                (self.options.sets, self.options.retries) = (sets, self.options.retries.min(1));
                self.options.timeout = self.options.timeout.min(Duration::from_secs(10));
                let context = self.context(&[&choice])?;
                commands::doctor(&context, &to(&context, &destination)?).await?
            }
            Command::Install(Install::Tofu { constraints, store, output, platform }) => {
                let (context, platform) = (self.context(&[])?, platform.unwrap_or_else(Platform::current));
                let options = InstallOptions { version: constraints, platform, output };
                commands::install_tofu(&context, &from(&context, &store)?, &options).await?
            }
            Command::Trim { max_size, dry_run } => {
                self.use_cache_folder();
                commands::trim(&self.context(&[&dry_run])?, max_size).await?
            }
            Command::Config { format, look } => return self.config(format, look).await.map(Outcome::Exit),
            Command::Exec { sets, command, mirror } => {
                let line = CommandLine(command);
                return Box::pin(self.exec(sets, &line, &mirror)).await.map(Outcome::Exit).map_err(|error| {
                    if line.has_detailed_exit_code() { Error::BeforePlan(Box::new(error)) } else { error }
                });
            }
            Command::Serve(flags) => return self.serve(flags).await.map(|()| Outcome::Exit(0)),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "tofumirror", &mut script);
                return self.terminal.result(&String::from_utf8_lossy(&script)).map(|()| Outcome::Exit(0));
            }
        };
        Ok(Outcome::Report(report))
    }

    async fn config(&mut self, format: ConfigFormat, look: Look) -> Result<i32, Error> {
        // The mirror need not be up yet.
        (self.options.sets, self.options.retries) = (look.sets, self.options.retries.min(1));
        self.apply(&[&look.mirror.choice, &look.mirror.strictness])?;
        if matches!(format, ConfigFormat::Git) {
            self.options.modules = Some(Modules::All);
        }
        let context = self.context(&[])?;
        let from = from(&context, &look.mirror.store)?;
        let (text, report) = match format {
            ConfigFormat::Tofu => serve::client::cli_config(&context, &from).await?,
            ConfigFormat::Git => serve::client::git_config(&context, &from).await?,
        };
        self.terminal.result(&if self.global.json { json::config(&text, &report) } else { text })?;
        Ok(exit_code(&report))
    }

    async fn exec(&mut self, sets: Vec<PathBuf>, line: &CommandLine, flags: &ExecFlags) -> Result<i32, Error> {
        self.use_cache_folder();
        self.options.sets = sets;
        self.apply(&[&flags.programs, &flags.exclude, &flags.variables, &flags.modules, &flags.signatures])?;
        self.options.programs = line.program().map(|program| vec![program]).or(self.options.programs.take());
        self.options.working_folder = line.working_folder();
        let terminal = self.terminal.clone();
        // The terminal belongs to the command, and what is wrong with the set is no concern of that.
        let observer = move |event: Event<'_>| {
            if matches!(event, Event::Warning(Warning { advice: Some(Advice::OtherCache), .. })) {
                terminal.observe(event);
            }
        };
        let context = Context::new(self.options.clone(), line.environment_for_reading(), observer)?;
        let from = from(&context, &flags.store)?;
        exec::run(context, &from, line, self.terminal).await
    }

    fn use_cache_folder(&mut self) {
        self.options.layout = self.global.layout.clone().unwrap_or_else(exec::cache_folder);
    }

    async fn serve(&mut self, flags: Serve) -> Result<(), Error> {
        let context = self.context(&[&flags.modules])?;
        let from = or_default(&context, store(Some(&flags.store), "STORE")?, "STORE")?;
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
                    &to(&context, &destination)?,
                )
                .await?
            }
            Release::Module { address, number, folder, destination, modules, writing } => {
                let context = self.with_all_platforms(&[&modules, &writing])?;
                commands::release_module(&context, &address, &number, &folder, &to(&context, &destination)?).await?
            }
        })
    }

    async fn check(&mut self, consumers: &[PathBuf], set: Vec<PathBuf>, flags: &MirrorFlags) -> Result<Report, Error> {
        if set.is_empty() {
            let (context, from) = self.reading(consumers.to_vec(), flags)?;
            return Ok(commands::check_store(&context, consumers, &from).await?);
        }
        // A flag wins over a variable, but two flags contradict each other.
        if flags.store.from.is_some() && flags.store.from != std::env::var("TOFUMIRROR_FROM").ok() {
            return Err(Error::SetAndFrom);
        }
        self.options.sets = set;
        self.apply(&[&flags.choice, &flags.strictness])?;
        // Here the flag gives the platforms of the root modules, and the settings give those of the set.
        let platforms = self.options.platforms.take();
        Ok(commands::check_set(&self.context(&[])?, consumers, platforms.as_ref())?)
    }

    fn apply(&mut self, groups: &[&dyn Apply]) -> Result<(), Error> {
        groups.iter().try_for_each(|group| group.apply(&mut self.options))
    }

    fn context(&mut self, groups: &[&dyn Apply]) -> Result<Context, Error> {
        self.apply(groups)?;
        let terminal = self.terminal.clone();
        Ok(Context::new(self.options.clone(), std::env::vars_os().collect(), move |event| terminal.observe(event))?)
    }

    fn transferring(&mut self, transfer: Transfer) -> Result<(Context, Option<StoreLocation>), Error> {
        self.options.sets = transfer.sets;
        Ok((
            self.context(&[&transfer.choice, &transfer.strictness, &transfer.moving])?,
            store(transfer.from.as_deref(), "--from")?,
        ))
    }

    /// For a source that is published completely, whatever platforms the settings have.
    fn with_all_platforms(&mut self, groups: &[&dyn Apply]) -> Result<Context, Error> {
        self.options.platforms = Some(Platforms::All);
        self.context(groups)
    }

    fn reading(&mut self, sets: Vec<PathBuf>, flags: &MirrorFlags) -> Result<(Context, StoreLocation), Error> {
        self.options.sets = sets;
        let context = self.context(&[&flags.choice, &flags.strictness])?;
        let from = from(&context, &flags.store)?;
        Ok((context, from))
    }
}

fn from(context: &Context, flag: &FromFlag) -> Result<StoreLocation, Error> {
    // The mirror is where `publish` would write, so the variable must win over the settings here too.
    let given = match &flag.from {
        Some(text) => store(Some(text), "--from")?,
        None => store(std::env::var("TOFUMIRROR_TO").ok().as_deref().filter(|to| !to.is_empty()), "TOFUMIRROR_TO")?,
    };
    or_default(context, given, "--from")
}

fn to(context: &Context, destination: &Destination) -> Result<StoreLocation, Error> {
    or_default(context, store(destination.to.as_deref(), "--to")?, "--to")
}

/// The store that was given with `flag`, or else the one in the settings' `to`.
fn or_default(context: &Context, given: Option<StoreLocation>, flag: &'static str) -> Result<StoreLocation, Error> {
    given.or_else(|| context.config.settings.to.clone()).ok_or(Error::NoStore { flag })
}

fn exit_code(report: &Report) -> i32 {
    let has_integrity_error =
        report.items.iter().any(|item| item.error.as_ref().is_some_and(mirror::Error::is_integrity));
    if has_integrity_error { 3 } else { i32::from(report.has_failures()) }
}
