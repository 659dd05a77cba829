//! Finds the module and version that an `oci://` source stands for, if it points into the mirror.

use model::{
    Address, ModuleAddress, ModuleConstraints, ModuleSource, OciSource, Program, StoreLocation, Template, Version,
};
use oci::{Digest, Manifest};

use super::root::Root;
use crate::config::Config;
use crate::error::Error;
use crate::identity;
use crate::sources::Store;

pub(crate) struct OciSources<'a> {
    /// The stores of this run.
    stores: Vec<&'a Store>,
    /// The repository names of modules in those stores, and in the registry that the settings name.
    templates: Vec<Template>,
}

#[derive(Clone)]
pub(super) enum Identified {
    Module(ModuleAddress, Version),
    /// The reason completes a sentence about the call.
    Unknown(&'static str),
    Failed(ModuleAddress, Error),
}

impl<'a> OciSources<'a> {
    pub(crate) fn new(config: &Config, stores: impl IntoIterator<Item = &'a Store>) -> Self {
        let stores: Vec<_> = stores.into_iter().collect();
        let in_settings = match &config.settings.to {
            Some(StoreLocation::Registry(template)) => Some(template.for_modules()),
            _ => None,
        };
        let own = stores.iter().filter_map(|store| store.module_template().cloned());
        Self { templates: own.chain(config.modules_to().cloned().or(in_settings)).collect(), stores }
    }

    /// The root's calls of registry modules, and those `oci://` calls whose text alone shows which module they mean.
    pub(crate) fn calls(&self, root: &Root) -> Vec<(ModuleAddress, ModuleConstraints)> {
        let by_name = root.calls.iter().filter_map(|(call, _)| {
            let ModuleSource::Oci(source) = &call.source else { return None };
            let version = Version::from_tag(&source.reference)?;
            Some((self.by_name(source, root.program)?, version.to_string().parse().ok()?))
        });
        root.registry_calls()
            .map(|(address, constraints)| (address.clone(), constraints.clone()))
            .chain(by_name)
            .collect()
    }

    /// A repository's name may not tell the whole address, and a digest tells no version, so the stores are asked first.
    pub(super) async fn identify(&self, source: &OciSource, program: Program) -> Identified {
        let (mut address, mut version) = (self.by_name(source, program), Version::from_tag(&source.reference));
        let mut is_ours = self.templates.iter().any(|template| template.covers(&source.repository));
        for store in &self.stores {
            let stated = match stated_in(store, source, address.as_ref()).await {
                Ok(stated) => stated,
                Err(error) => match address {
                    Some(address) => return Identified::Failed(address, error),
                    None => return Identified::Unknown("the repository of its `oci://` source could not be read"),
                },
            };
            if let Some((stated_address, stated_version)) = stated {
                (address, version, is_ours) = (Some(stated_address), stated_version.or(version), true);
                if version.is_some() {
                    break;
                }
            }
        }
        match address.zip(version) {
            Some((address, version)) => Identified::Module(address, version),
            None if is_ours => Identified::Unknown(
                "the mirror does not have its `oci://` source, which does not show the module's address and version",
            ),
            None => Identified::Unknown("its `oci://` source is not in this mirror"),
        }
    }

    fn by_name(&self, source: &OciSource, program: Program) -> Option<ModuleAddress> {
        self.templates.iter().find_map(|template| template.module_in(&source.repository, &program.registry()))
    }
}

/// The address that the store has in the source's repository, with the version if it has the source's manifest.
async fn stated_in(
    store: &Store,
    source: &OciSource,
    by_name: Option<&ModuleAddress>,
) -> Result<Option<(ModuleAddress, Option<Version>)>, Error> {
    let Some(repository) = store.repository_of_source(source, by_name)? else { return Ok(None) };
    let stated = |manifest: Option<Manifest>| match identity::read(&manifest?)? {
        (Address::Module(address), version) => Some((address, version)),
        _ => None,
    };
    let manifest = match source.reference.parse::<Digest>() {
        Ok(digest) => repository.manifest(digest).await?,
        Err(_) => repository.tagged(&source.reference).await?,
    };
    let found = match stated(manifest) {
        Some((address, version)) => Some((address, Some(version))),
        // Another version tells which registry the module is from, so that a private one is not looked up publicly.
        None => match repository.tags().await.unwrap_or_default().iter().filter_map(|tag| Version::from_tag(tag)).max()
        {
            Some(newest) => stated(repository.tagged(&newest.tag()).await?).map(|(address, _)| (address, None)),
            None => None,
        },
    };
    // A copy of a module under another name is not the one that the store keeps for that address.
    let is_at_home = |address: &ModuleAddress| {
        store.repository(&address.clone().into()).is_ok_and(|home| home.name() == repository.name())
    };
    Ok(found.filter(|(address, _)| is_at_home(address)))
}
