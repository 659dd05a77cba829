//! `doctor`: asks a registry whether the set can be pushed and pulled. It stores nothing and contacts no origin.

use std::collections::BTreeSet;
use std::sync::Arc;

use model::{Address, StoreLocation};
use oci::{Access, Credential, Keychain, ReadOnlyTarget, Registries, RegistryRepository};

use crate::config::Options;
use crate::context::Context;
use crate::error::{Error, Usage};
use crate::logins::Side;
use crate::report::{Item, Report, Status};
use crate::resolve::{Root, Set, roots};
use crate::sources::Registry;

struct Anonymous;

#[async_trait::async_trait]
impl Keychain for Anonymous {
    async fn credential(&self, _repository: &str, _again: bool) -> Result<Option<Credential>, String> {
        Ok(None)
    }
}

enum Finding {
    Note(String),
    Warning(String),
}

struct Doctor<'a> {
    options: &'a Options,
    registry: Registry,
    anonymous: Registries,
}

pub async fn doctor(context: &Context, to: &StoreLocation) -> Result<Report, Error> {
    let StoreLocation::Registry(template) = to else { return Err(Usage::NotARegistry(to.to_string()).into()) };
    let (config, roots) = (&context.config, roots(context, &context.config.set_paths())?);
    let mut addresses: BTreeSet<Address> = Set::of_roots(&roots, &context.events)?.addresses().collect();
    if config.follows_modules() {
        addresses.extend(roots.iter().flat_map(Root::registry_calls).map(|(address, _)| address.clone().into()));
    }
    if addresses.is_empty() {
        return Err(Usage::EmptySet.into());
    }
    let registry = Registry::open(context, template, Side::Destination, Access::Push)?;
    registry.check_names(addresses.iter().cloned())?;
    let (client, options) = (context.network.client.clone(), &config.options);
    let anonymous = Registries::new(client, Arc::new(Anonymous), options.registry, Access::Pull);
    let doctor = Doctor { options, registry, anonymous };
    Ok(context.scheduler.report(Vec::new(), addresses.iter().map(|address| doctor.item(address))).await)
}

impl Doctor<'_> {
    async fn item(&self, address: &Address) -> Item {
        let name = self.registry.repository_name(address);
        let mut item = Item { reference: name.clone().ok(), ..Item::new(address.clone(), None, Status::Ok) };
        let (findings, outcome) = match async { self.connect(&name?).await }.await {
            Ok(repository) => self.examine(&repository).await,
            Err(error) => return item.with_error(error),
        };
        for finding in findings {
            match finding {
                Finding::Note(note) => item.notes.push(note),
                Finding::Warning(warning) => item.warnings.push(warning),
            }
        }
        item.with_outcome(outcome.map(|()| Vec::new()))
    }

    async fn connect(&self, name: &str) -> Result<Arc<RegistryRepository>, Error> {
        let repository = self.registry.client.repository(name)?;
        repository.ping().await?;
        Ok(repository)
    }

    async fn examine(&self, repository: &RegistryRepository) -> (Vec<Finding>, Result<(), Error>) {
        let mut findings = self.connection();
        let pushed = repository.probe_push().await;
        let ours = match repository.login() {
            Some(_) => self.registry.logins.credential(repository.name(), false).await.ok().flatten(),
            None => None,
        };
        // Both are tried, because a login that can only pull is a different problem from one that can do nothing.
        let pulled = repository.tags().await;
        let notes = [
            ours.as_ref().map_or("no login was used".to_owned(), |ours| format!("logged in with {}", ours.source)),
            if pushed.is_ok() { "push is allowed" } else { "push fails" }.to_owned(),
            pulled.as_ref().map_or("pull fails".to_owned(), |tags| {
                format!("pull is allowed ({} {})", tags.len(), if tags.len() == 1 { "tag" } else { "tags" })
            }),
        ];
        findings.extend(notes.map(Finding::Note));
        let outcome = pushed.and(pulled).map(drop).map_err(Error::from);
        if let Some(ours) = ours.filter(|_| outcome.is_ok()) {
            findings.push(self.tofu_login(repository.name(), &ours).await);
        }
        (findings, outcome)
    }

    fn connection(&self) -> Vec<Finding> {
        let note = |text: &str| Finding::Note(text.to_owned());
        if self.options.registry.plain_http {
            let warning = "tofu supports only HTTPS, so it needs another address for this registry";
            vec![note("connected over plain HTTP"), Finding::Warning(warning.to_owned())]
        } else if self.options.ca_files.is_empty() {
            vec![note("connected, with a trusted certificate")]
        } else {
            vec![note(
                "connected, with `--ca-file`; tofu needs that CA in the system's trust store or in `SSL_CERT_FILE`",
            )]
        }
    }

    /// Whether tofu, on this machine, would log in as we did.
    async fn tofu_login(&self, name: &str, ours: &Credential) -> Finding {
        let is_public = async || self.anonymous.repository(name).ok()?.tags().await.ok();
        match self.registry.logins.tofu_credential(name).await {
            Ok(Some(theirs)) if theirs.login == ours.login => Finding::Note("tofu reads the same login".to_owned()),
            Ok(Some(theirs)) => Finding::Warning(format!(
                "tofu would log in with {} instead, which was not tested; \
                 an `oci_credentials` block for this path would take precedence",
                theirs.source
            )),
            Ok(None) if is_public().await.is_some() => Finding::Note("tofu can pull without a login".to_owned()),
            Ok(None) => Finding::Warning(format!(
                "tofu would not read the login from {}; add an `oci_credentials` block to its CLI configuration, \
                 or run `docker login`",
                ours.source
            )),
            Err(reason) => Finding::Warning(format!("tofu would fail to get its login: {reason}")),
        }
    }
}
