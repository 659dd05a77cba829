//! `--all`: every version in a store. A registry is asked for its catalog.

use std::collections::{BTreeMap, BTreeSet};

use model::{Address, Program, ProviderAddress, Template, Version};
use oci::ReadOnlyTarget;

use super::purpose::Purpose;
use super::resolution::Resolution;
use crate::context::Context;
use crate::error::{Conflict, Error, Unusable, Usage};
use crate::identity;
use crate::kinds;
use crate::report::Item;
use crate::sources::{Registry, Source, Store, with_terraforms};

pub(crate) async fn everything(context: &Context, source: &Source) -> Result<Resolution, Error> {
    let empty = Resolution::empty(&context.config, Purpose::Mirror);
    let Some(store @ Store::Registry(registry)) = source.store() else {
        return Ok(Resolution { stored: source.contents().await?.ok_or(Usage::NetworkMirrorWithoutList)?, ..empty });
    };
    let names = repositories(registry).await?;
    if names.is_empty() {
        context.events.warn(format!(
            "the registry's catalog has no repository that matches `{}`; check the prefix, and that the login can see it",
            registry.providers
        ));
    }
    let work = names.iter().map(async |name| (name, versions_in(context, store, registry, name).await));
    let (mut versions, mut failures) = (Vec::new(), Vec::new());
    for (name, outcome) in context.scheduler.run(work).await {
        match (outcome, by_name(context, registry, name).next()) {
            (Ok(found), _) => versions.extend(found),
            (Err(error), Some(address)) => failures.push(Item::failure(address, None, error)),
            (Err(error), None) => failures.push(Item::of_root(name.clone(), error)),
        }
    }
    Ok(Resolution { stored: versions, unlisted: failures, ..empty })
}

/// Those that match the templates for providers and for modules, which may be on two hosts.
async fn repositories(registry: &Registry) -> Result<BTreeSet<String>, Error> {
    let (templates, mut names) = ([&registry.modules, &registry.providers], BTreeSet::new());
    let hosts: BTreeMap<_, _> = templates.iter().map(|template| (template.host(), *template)).collect();
    for (host, template) in hosts {
        let paths = registry.client.repository(&sample(template))?.catalog().await.map_err(|error| match error {
            oci::Error::Refused(refusal) if !refusal.login_rejected => {
                Error::from(Unusable::NoCatalog { host: host.to_owned(), refusal })
            }
            other => other.into(),
        })?;
        let all = paths.iter().map(|path| format!("{host}/{path}"));
        names.extend(
            all.filter(|name| {
                templates.iter().copied().flat_map(with_terraforms).any(|template| template.covers(name))
            }),
        );
    }
    Ok(names)
}

/// A repository of the template, so that a login for its prefix is found.
fn sample(template: &Template) -> String {
    template.to_string().replace(['$', '{', '}'], "")
}

/// A repository that belongs to something else, such as a container image, has none.
async fn versions_in(
    context: &Context,
    store: &Store,
    registry: &Registry,
    name: &str,
) -> Result<Vec<(Address, Version)>, Error> {
    let repository = registry.client.repository(name)?;
    let tags = repository.tags().await?;
    let is_at_home = |address: &Address| {
        registry.names(address).is_ok_and(|(shared, own)| shared == name || own.is_some_and(|own| own == name))
    };
    let shared = [ProviderAddress::of_git_modules(), ProviderAddress::of_tofu()].map(Address::from);
    if let Some(address) = shared.iter().find(|address| is_at_home(address)) {
        return store.contents_of(address, tags).await;
    }
    // Without `${hostname}` in the template, only a manifest tells the whole address.
    let (versions, mut likely): (BTreeSet<_>, _) =
        (tags.iter().filter_map(|tag| Version::from_tag(tag)).collect(), None);
    for version in versions.iter().rev() {
        let Some(manifest) = repository.tagged(&version.tag()).await? else { continue };
        let stated = identity::read(&manifest).map(|(address, _)| address);
        if let Some(address) = stated.as_ref().filter(|address| is_at_home(address)) {
            return store.contents_of(address, tags).await;
        }
        // A manifest from oras states no address, and a misplaced copy states another. tofu installs either.
        let fits = |address: &Address| kinds::of(address).parse(name, version, manifest.clone()).is_ok();
        let misplaced = |address: Address| {
            Err(Error::from(Conflict::OtherAddress {
                reference: format!("{name}:{}", version.tag()),
                address: address.to_string(),
            }))
        };
        likely = likely.or_else(|| by_name(context, registry, name).find(fits).map(Ok).or(stated.map(misplaced)));
    }
    match likely {
        Some(address) => store.contents_of(&address?, tags).await,
        None => Ok(Vec::new()),
    }
}

fn by_name(context: &Context, registry: &Registry, name: &str) -> impl Iterator<Item = Address> {
    let read = |providers: Option<Template>, modules: Option<Template>, program: Program| {
        let provider = providers.and_then(|it| it.provider_in(name, &program.registry())).map(Address::from);
        provider.into_iter().chain(modules.and_then(|it| it.module_in(name, &program.registry())).map(Address::from))
    };
    let Registry { providers, modules, .. } = registry;
    read(providers.for_terraform(), modules.for_terraform(), Program::Terraform).chain(read(
        Some(providers.clone()),
        Some(modules.clone()),
        context.config.default_program(),
    ))
}
