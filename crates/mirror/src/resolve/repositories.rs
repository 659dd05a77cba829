//! Gives each address of a set a repository of its own in a registry.

use std::collections::{BTreeMap, BTreeSet};

use model::{Address, Program};

use super::resolution::Resolution;
use super::root::ResolvedRoot;
use crate::context::Context;
use crate::error::{Conflict, Error};
use crate::sources::{Store, check_names};

/// Call this once the calls have been followed, and before any provider is looked for in `store`.
///
/// Two addresses of the set that the template gives one name are an error. If the cause is what the registry already has,
/// or one of the two is only a counterpart's, just that address fails.
pub(crate) async fn assign_repositories(context: &Context, set: &mut Resolution, store: &Store) -> Result<(), Error> {
    let Store::Registry(registry) = store else { return Ok(()) };
    let required = set.required_addresses();
    registry.homes.note_read_by_tofu(read_by_tofu(set));
    check_names(&required, |address| registry.new_repository_name(address))?;

    let mut addresses = Vec::from_iter(set.addresses());
    addresses.retain(|address| !address.is_git() && (context.config.in_shard(address) || !address.is_terraforms()));
    let work = addresses.into_iter().map(async |address| (registry.repository_name(&address).await, address));
    let mut named = context.scheduler.run(work).await;
    // The first gets the repository, and only Terraform's copies can be where the template does not put them.
    named.sort_by_cached_key(|(_, address)| (!required.contains(address), !address.is_terraforms(), address.clone()));
    let mut owners = BTreeMap::new();
    for (name, address) in named {
        match name.map(|name| (owners.entry(name.clone()).or_insert_with(|| address.clone()).clone(), name)) {
            Ok((owner, _)) if owner == address => {}
            Ok((owner, reference)) => {
                set.fail(&address, &Conflict::OtherAddress { reference, address: owner.to_string() }.into());
            }
            Err(error) => set.fail(&address, &error),
        }
    }
    Ok(())
}

/// The providers of Terraform's registry that tofu installs too.
pub(crate) fn read_by_tofu(set: &Resolution) -> BTreeSet<Address> {
    let roots = set.own_roots().filter(|it| it.root.program == Program::Tofu);
    let mut read: BTreeSet<_> = roots.flat_map(ResolvedRoot::providers).map(|need| need.address.clone()).collect();
    // A store has no root modules to tell. One that was made only for tofu has tofu's copies, but of none of these.
    let stored =
        set.stored.iter().filter_map(|(address, _)| if let Address::Provider(it) = address { Some(it) } else { None });
    let on = |program: Program| stored.clone().filter(move |provider| *provider.hostname() == program.registry());
    let tofus: BTreeSet<_> = on(Program::Tofu).collect();
    if !tofus.is_empty()
        && !on(Program::Terraform).any(|it| tofus.contains(&it.with_hostname(Program::Tofu.registry())))
    {
        read.extend(on(Program::Terraform).cloned().map(Address::from));
    }
    read.retain(Address::is_terraforms);
    read
}
