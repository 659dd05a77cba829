//! Finds repository names that a registry accepts, and that give each address of the set its own.
//!
//! GitLab and Docker Hub limit how deep a path may be, and refuse a deeper one as they would a wrong login. So the
//! names are tried, from the usual ones to the flattest.

use std::collections::BTreeSet;

use logins::Side;
use model::{Address, ModuleAddress, ProviderAddress, StoreLocation, Template};
use oci::{Access, Probe, ReadOnlyTarget};

use crate::context::Context;
use crate::error::Error;
use crate::resolve::{Resolution, read_by_tofu};
use crate::sources::{Registry, check_names};

const FLAT_MODULE: &str = "module-${namespace}-${name}-${system}";

pub(super) struct Names {
    pub(super) providers: Template,
    /// `None` if the default fits.
    pub(super) modules: Option<Template>,
}

pub(super) enum Rights {
    Push,
    /// The names can be read, but a push is refused.
    Refused(Error),
}

/// A template for providers, and one for modules that is no deeper.
struct Candidate {
    providers: Template,
    flat_modules: Template,
}

pub(super) async fn choose(context: &Context, set: &Resolution, given: &Template) -> Result<(Names, Rights), Error> {
    let (addresses, mut registries, mut clash) = (set.required_addresses(), Vec::new(), None);
    for candidate in candidates(given) {
        let registry = open(context, &candidate.providers, Access::Push)?;
        registry.homes.note_read_by_tofu(read_by_tofu(set));
        match check_names(&addresses, |address| registry.new_repository_name(address)) {
            // Names of the same depth get the same answer.
            Ok(())
                if registries
                    .iter()
                    .any(|(known, _): &(Candidate, _)| depth(&known.providers) <= depth(&candidate.providers)) => {}
            Ok(()) => registries.push((candidate, registry)),
            Err(error) => clash = clash.or(Some(error)),
        }
    }

    // GitLab and Quay create the repository that a push is tried on, so it is one that the set will use.
    let provider = addresses.iter().find(|it| !matches!(it, Address::Module(_))).cloned();
    let provider = provider.unwrap_or_else(|| ProviderAddress::of_git_modules().into());
    let mut refusal = None;
    for (candidate, registry) in &registries {
        if let Some(rights) = try_push(registry, &provider, &mut refusal).await? {
            return Ok((with_modules(context, candidate, &addresses, true).await?, rights));
        }
    }
    // Often only CI may push.
    for (candidate, _) in &registries {
        if let Some(refusal) = &refusal
            && can_pull(context, &candidate.providers, &provider).await?
        {
            return Ok((with_modules(context, candidate, &addresses, false).await?, Rights::Refused(refusal.clone())));
        }
    }
    Err(refusal.or(clash).expect("the given template has been tried"))
}

fn candidates(given: &Template) -> Vec<Candidate> {
    let candidate = |providers: String, stem: String| match providers.parse() {
        Ok(StoreLocation::Registry(providers)) => {
            let hostname = if providers.uses_hostname() && !stem.contains('$') { "${hostname}-" } else { "" };
            Some(Candidate {
                providers,
                flat_modules: Template::parse_modules(&format!("{stem}{hostname}{FLAT_MODULE}")).ok()?,
            })
        }
        _ => None,
    };
    let Some(prefix) = given.prefix() else {
        let modules = given.for_modules().to_string();
        let stem = modules.rsplit_once("modules/").map_or("", |(stem, _)| stem);
        return Vec::from_iter(candidate(given.to_string(), stem.to_owned()));
    };
    let nested = ["${namespace}/${type}", "${hostname}/${namespace}/${type}", "${hostname}/${namespace}-${type}"];
    let flat = ["${namespace}-${type}", "${hostname}-${namespace}-${type}"];
    let below = nested.into_iter().chain(flat).map(|name| (format!("{prefix}/"), name));
    // If the prefix is as deep as a path may be, its last part starts each name. The first part is someone's account.
    let beside = flat.into_iter().filter(|_| prefix.matches('/').count() > 1).map(|name| (format!("{prefix}-"), name));
    below.chain(beside).filter_map(|(stem, name)| candidate(format!("{stem}{name}"), stem)).collect()
}

async fn with_modules(
    context: &Context,
    candidate: &Candidate,
    addresses: &BTreeSet<Address>,
    can_push: bool,
) -> Result<Names, Error> {
    let providers = candidate.providers.clone();
    // The default names for modules would lose a part of the prefix or the hostname from such a template.
    let is_flattened = !providers.to_string().ends_with("/${namespace}/${type}");
    let own = addresses.iter().find(|address| matches!(address, Address::Module(_)));
    let fits = match own {
        _ if is_flattened => false,
        Some(module) if can_push => {
            try_push(&open(context, &providers, Access::Push)?, module, &mut None).await?.is_some()
        }
        // A module may be added later. Reading creates no repository.
        _ => {
            can_pull(
                context,
                &providers,
                &"tofumirror/absent/module".parse::<ModuleAddress>().expect("it is valid").into(),
            )
            .await?
        }
    };
    Ok(Names { modules: (!fits).then(|| candidate.flat_modules.clone()), providers })
}

/// `None` if the name is refused. The first such error goes to `refusal`.
async fn try_push(
    registry: &Registry,
    address: &Address,
    refusal: &mut Option<Error>,
) -> Result<Option<Rights>, Error> {
    let repository = &*registry.client.repository(&registry.new_repository_name(address)?)?;
    Probe(repository).ping().await?;
    let Err(error) = Probe(repository).push().await else { return Ok(Some(Rights::Push)) };
    match error.refusal() {
        // ECR accepts any name, once someone has created the repository.
        Some(it) if it.code == "NAME_UNKNOWN" => Ok(Some(Rights::Refused(error.into()))),
        Some(it) if !it.login_rejected => {
            refusal.get_or_insert(error.into());
            Ok(None)
        }
        _ => Err(error.into()),
    }
}

async fn can_pull(context: &Context, providers: &Template, address: &Address) -> Result<bool, Error> {
    let registry = open(context, providers, Access::Pull)?;
    match registry.client.repository(&registry.new_repository_name(address)?)?.tags().await {
        Err(oci::Error::Refused(_)) => Ok(false),
        tags => Ok(tags.map(|_| true)?),
    }
}

fn open(context: &Context, providers: &Template, access: Access) -> Result<Registry, Error> {
    Registry::open(context, providers, Side::Destination, access)
}

fn depth(template: &Template) -> usize {
    template.to_string().matches('/').count()
}
