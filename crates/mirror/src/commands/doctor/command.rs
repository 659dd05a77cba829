//! Examines each repository: first with our login, and then as tofu would use it.

use std::collections::BTreeSet;
use std::sync::Arc;

use model::{Address, Admission, Platforms, StoreLocation, Version};
use oci::{Access, Action, Credential, Keychain, Probe, ReadOnlyTarget, Refusal, Registries, RegistryRepository};

use super::as_tofu::{self, TofuLogins};
use crate::acquire::{Candidate, Found, Task};
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::installable::installable;
use crate::kinds;
use crate::report::{Item, Report, Status};
use crate::resolve::{OciSources, Purpose, Resolution, assign_repositories};
use crate::sources::{Registry, Store};

struct Anonymous;

#[async_trait::async_trait]
impl Keychain for Anonymous {
    async fn credential(&self, _repository: &str, _again: bool) -> Result<Option<Credential>, String> {
        Ok(None)
    }
}

struct Doctor<'a> {
    config: &'a Config,
    set: &'a Resolution,
    store: &'a Store,
    registry: &'a Registry,
    anonymous: Registries,
    tofu: Registries,
}

pub async fn doctor(context: &Context, to: &StoreLocation) -> Result<Report, Error> {
    let StoreLocation::Registry(_) = to else { return Err(Usage::NotARegistry(to.to_string()).into()) };
    let (config, mut set) = (&context.config, Resolution::read(context, &context.config.set_paths, Purpose::Mirror)?);
    set.warn_of_stale_locks(context);
    let store = Store::open_destination(context, to, Access::Push)?;
    let Store::Registry(registry) = &store else { unreachable!("the location is a registry") };
    set.identify_oci_calls(&OciSources::new(config, [&store], set.needs()).assuming_public_registry(true));
    assign_repositories(context, &mut set, &store).await?;
    let mut addresses = set.required_addresses();
    let refusal = |address: &Address| config.settings.admission.check_address(address).err();
    let mut failures = set.failures();
    failures.extend(addresses.iter().filter_map(|it| Some(Item::failure(it.clone(), None, refusal(it)?.into()))));
    addresses.retain(|address| refusal(address).is_none());
    // All git modules share one repository, which is examined once.
    let mut homes = BTreeSet::new();
    addresses.retain(|address| homes.insert(address.home()));
    if addresses.is_empty() && failures.is_empty() {
        return Err(Usage::EmptySet.into());
    }

    let reading = |keychain| Registries::new(context.network.client.clone(), keychain, config.registry, Access::Pull);
    let (anonymous, tofu) = (reading(Arc::new(Anonymous)), reading(Arc::new(TofuLogins(registry.logins.clone()))));
    let doctor = Doctor { config, set: &set, store: &store, registry, anonymous, tofu };
    Ok(context.scheduler.report(failures, addresses.iter(), async |address, _| doctor.item(address).await).await)
}

impl Doctor<'_> {
    async fn item(&self, address: &Address) -> Item {
        let mut item = Item::new(address.clone(), None, Status::Ok);
        let outcome = Box::pin(self.examine(address, &mut item)).await;
        item.with_outcome(outcome)
    }

    /// Adds notes to `item`, which it keeps if a later step fails. Returns warnings.
    async fn examine(&self, address: &Address, item: &mut Item) -> Result<Vec<String>, Error> {
        let name = item.reference.insert(self.registry.repository_name(address).await?);
        let repository = &*self.registry.client.repository(name)?;
        Probe(repository).ping().await?;
        self.describe_connection(item);
        // Both are tried, because a login that can only pull is a different problem from one that can do nothing.
        let (mut pulled, pushed) = (repository.tags().await, Probe(repository).push().await);
        if pulled.is_err() && pushed.is_ok() {
            // Quay denies reading a repository until the request to push has created it.
            pulled = repository.tags().await;
        }
        let ours = match repository.login() {
            Some(_) => self.registry.logins.credential(repository.name(), false).await.ok().flatten(),
            None => None,
        };
        let errors = [pushed.as_ref().err(), pulled.as_ref().err()];
        item.notes.extend([
            self.describe_login(repository.name(), ours.as_ref(), errors).await,
            if pushed.is_ok() { "push is allowed" } else { "push fails" }.to_owned(),
            pulled.as_ref().map_or("pull fails".to_owned(), |tags| {
                format!("pull is allowed ({} {})", tags.len(), if tags.len() == 1 { "tag" } else { "tags" })
            }),
        ]);
        let as_tofu = match &pulled {
            Ok(tags) if kinds::of(address).is_pulled_by_tofu() => {
                self.examine_as_tofu(address, item, repository, ours.as_ref(), tags).await
            }
            _ => Ok(Vec::new()),
        };
        pushed.and(pulled)?;
        as_tofu
    }

    fn describe_connection(&self, item: &mut Item) {
        let note = if self.config.registry.plain_http {
            item.warnings.push("tofu supports only HTTPS, so it needs another address for this registry".into());
            "connected over plain HTTP"
        } else if !self.config.has_ca_files {
            "connected, with a trusted certificate"
        } else {
            "connected, with a CA file; tofu needs that CA in the system's trust store or in `SSL_CERT_FILE`"
        };
        item.notes.push(note.to_owned());
    }

    /// Some token services answer a wrong password with an anonymous token, so only gaining access proves a login.
    async fn describe_login(&self, name: &str, ours: Option<&Credential>, errors: [Option<&oci::Error>; 2]) -> String {
        let Some(Credential { source, .. }) = ours else { return "no login was used".to_owned() };
        let is_rejected = errors.iter().flatten().filter_map(|error| error.refusal()).any(|it| it.login_rejected);
        match errors {
            _ if is_rejected => format!("the registry rejected the login from {source}"),
            [None, _] => format!("logged in with {source}"),
            [_, None] if !self.is_public(name).await => format!("logged in with {source}"),
            _ => format!("the login from {source} gave no access"),
        }
    }

    /// Consumers may have logins that this machine does not, so a denial is an error only if tofu uses ours.
    async fn examine_as_tofu(
        &self,
        address: &Address,
        item: &mut Item,
        repository: &RegistryRepository,
        ours: Option<&Credential>,
        tags: &[String],
    ) -> Result<Vec<String>, Error> {
        let name = model::pulled_as(repository.name());
        let host = name.split('/').next().unwrap_or_default();
        if name != repository.name() {
            item.notes.push(format!("tofu must name this registry `{host}`, as `tofumirror config` does"));
        }
        let theirs = match self.registry.logins.tofu_credential(&name).await {
            Ok(theirs) => theirs,
            Err(reason) => return Ok(vec![format!("tofu would fail to get its login: {reason}")]),
        };
        let version = self.version_to_pull(address, tags);
        let mirrored = match &version {
            Some(version) => Some(self.installable(address, version).await?),
            None => None,
        };
        let artifact = mirrored.as_ref().and_then(|it| it.found.stored()).map(|stored| &stored.artifact);
        let outcome = as_tofu::pull(&*self.tofu.repository(&name)?, address, artifact).await;
        let denial = match &outcome {
            Err(Error::Store(error)) => error.refusal().filter(|it| it.is_denial() || it.login_rejected),
            _ => None,
        };
        let is_ours = theirs.as_ref().zip(ours).is_some_and(|(theirs, ours)| theirs.login == ours.login);
        match (denial, theirs) {
            (_, Some(_)) if is_ours => item.notes.push("tofu reads the same login".to_owned()),
            (None, Some(theirs)) => item.notes.push(format!("tofu would log in with {}", theirs.source)),
            (None, None) if outcome.is_ok() => item.notes.push("tofu can pull without a login".to_owned()),
            (None, None) => {}
            (Some(denial), Some(theirs)) => {
                return Ok(vec![format!(
                    "tofu would log in with {} instead, and fail: {denial}; an `oci_credentials` block for this path \
                     would take precedence",
                    theirs.source
                )]);
            }
            (Some(denial), None) => return Ok(vec![self.needs_login(&name, ours, denial).await]),
        }
        outcome?;
        item.notes.extend(version.map(|version| format!("the requests that tofu makes for {version} succeed")));
        Ok(Vec::new())
    }

    /// This command is about the registry, so any version, any platform and any valid signature will do.
    async fn installable(&self, address: &Address, version: &Version) -> Result<Arc<Candidate>, Error> {
        let task = Task::new(self.config, address, version, false);
        let task = Task { platforms: Platforms::All, rules: task.rules.lenient(), project_lock: None, ..task };
        installable(&Admission::default(), &task, Found::in_store(&task, self.store)).await.into_result()
    }

    async fn needs_login(&self, name: &str, ours: Option<&Credential>, denial: &Refusal) -> String {
        let host = name.split('/').next().unwrap_or_default();
        let advice = format!("add an `oci_credentials \"{host}\"` block to its CLI configuration");
        let advice = if host == "registry-1.docker.io" { advice } else { format!("{advice}, or run `docker login`") };
        if matches!(denial.action, Action::Ping | Action::GetToken) && self.is_public(name).await {
            return format!(
                "the repository is public, but tofu up to 1.12 cannot pull from it without a login, because it first \
                 asks for `/v2/`, which the registry denies; {advice}"
            );
        }
        match ours {
            Some(ours) => format!("tofu would not read the login from {}; {advice}", ours.source),
            None => format!("tofu has no login, and {denial}; {advice}"),
        }
    }

    /// The newest version in the repository that the set may select.
    fn version_to_pull(&self, address: &Address, tags: &[String]) -> Option<Version> {
        let needs: Vec<_> = self.set.needs().filter(|need| need.is_mirrored() && need.address == *address).collect();
        let may_select = |version: &Version| needs.iter().any(|need| need.accepts(version));
        tags.iter().filter_map(|tag| Version::from_tag(tag)).filter(may_select).max()
    }

    async fn is_public(&self, name: &str) -> bool {
        async { self.anonymous.repository(name)?.tags().await }.await.is_ok()
    }
}
