//! Learns from a mirror what a set's remote modules call, which a client's configuration has to cover too.

use logins::Side;
use model::{Address, Hostname, ProviderAddress, StoreLocation, Template};
use oci::{Access, Probe};

use super::pipeline;
use crate::acquire::Acquirer;
use crate::context::Context;
use crate::error::Error;
use crate::resolve::{Resolution, Resolver};
use crate::sources::{Registry, Source, Store};

/// Follows the calls of `set` in the registry `from`, or in the server whose network mirror that is.
///
/// A client may be configured before it has a login or the mirror is up, so a module that cannot be read is only a warning.
pub async fn follow_in_mirror(context: &Context, from: &StoreLocation, set: &mut Resolution) -> Result<(), Error> {
    if !set.has_calls_to_follow() {
        return Ok(());
    }
    let reason = match open(context, from).await? {
        Some(registry) => {
            let (source, cache) =
                (Source::Store(Store::Registry(registry.into())), pipeline::cache(context, Access::Pull));
            Resolver::new(context, &Acquirer::new(context, &cache, &source, None)).follow_calls(set).await?;
            let mut modules = set.needs().filter(|need| !need.is_provider());
            modules.find_map(|need| Some(format!("`{}` could not be read: {}", need.address, need.error()?)))
        }
        None => Some("modules cannot be read from a server that is not at the top of its host".to_owned()),
    };
    if let Some(reason) = reason {
        context.events.warn(format!(
            "the configuration may lack what only a remote module names, because {reason}; print it again when the \
             mirror can be read, with a server's token in a `credentials` block"
        ));
    }
    Ok(())
}

/// Those of `providers` that the registry of `template` has in the repositories for Terraform. It may not be up yet.
pub async fn in_terraforms_repositories(
    context: &Context,
    template: &Template,
    providers: &[ProviderAddress],
) -> Vec<ProviderAddress> {
    let Ok(registry) = &Registry::open(context, template, Side::OnlyRegistry, Access::Pull) else { return Vec::new() };
    registry.homes.note_read_by_tofu(providers.iter().cloned().map(Address::from).collect());
    let work = providers.iter().map(async |provider| {
        let address = provider.clone().into();
        let own = registry.names(&address).ok()?.1?;
        (registry.repository_name(&address).await.ok()? == own).then(|| provider.clone())
    });
    let mut found: Vec<_> = context.scheduler.run(work).await.into_iter().flatten().collect();
    found.sort();
    found
}

/// Where to read the modules of `set`, if `from` is the network mirror of a server, since that protocol has none.
pub(super) async fn server_for_modules(context: &Context, from: &StoreLocation, set: &Resolution) -> Option<Source> {
    if !matches!(from, StoreLocation::NetworkMirror(_)) || !set.has_calls_to_follow() {
        return None;
    }
    let registry = open(context, from).await.ok()??;
    let name = registry.new_repository_name(&ProviderAddress::of_git_modules().into()).ok()?;
    Probe(&*registry.client.repository(&name).ok()?).ping().await.ok()?;
    Some(Source::Store(Store::Registry(registry.into())))
}

async fn open(context: &Context, from: &StoreLocation) -> Result<Option<Registry>, Error> {
    let host = match from {
        StoreLocation::Registry(template) => {
            return Registry::open(context, template, Side::OnlyRegistry, Access::Pull).map(Some);
        }
        StoreLocation::NetworkMirror(url) => url.strip_prefix("https://").and_then(|it| it.strip_suffix("/providers/")),
        StoreLocation::Path(_) => None,
    };
    let Some(host) = host.and_then(|host| Hostname::from_ascii(host).ok()) else { return Ok(None) };
    let template = format!("{}/${{hostname}}/${{namespace}}/${{type}}", host.ascii());
    let Ok(StoreLocation::Registry(template)) = template.parse() else { return Ok(None) };
    // The server has its own names for modules, and must not be sent the login of the registry behind it.
    let registry = Registry::open(context, &template, Side::SecondRegistry, Access::Pull)?;
    registry.logins.accept_token_of(&host).await?;
    Ok(Some(registry))
}
