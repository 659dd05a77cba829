//! Finds the module and version that an `oci://` source stands for, if it points into the mirror.

use std::collections::{BTreeSet, HashMap};

use estate::{Call, ModuleSource, Unfollowed};
use model::{Address, ModuleAddress, OciSource, Program, StoreLocation, Template, Version};
use oci::{Digest, Manifest};

use super::need::Need;
use super::range::Range;
use crate::config::Config;
use crate::error::Error;
use crate::identity;
use crate::sources::{Store, with_terraforms};

pub(crate) struct OciSources<'a> {
    /// The stores of this run.
    stores: Vec<&'a Store>,
    /// The repository names of modules in those stores, and in the registry that the settings name.
    templates: Vec<Template>,
    /// By repository, the modules that the roots call by address or that a local store has.
    known: HashMap<String, BTreeSet<ModuleAddress>>,
    assumes_public_registry: bool,
}

#[derive(Clone)]
pub(super) enum Identified {
    Module(ModuleAddress, Version),
    Unknown(Unfollowed),
    Failed(ModuleAddress, Error),
}

impl<'a> OciSources<'a> {
    /// `needs` are those of all the root modules of the run.
    pub(crate) fn new<'r>(
        config: &Config,
        stores: impl IntoIterator<Item = &'a Store>,
        needs: impl Iterator<Item = &'r Need>,
    ) -> Self {
        let stores: Vec<_> = stores.into_iter().collect();
        let in_settings = match &config.settings.to {
            Some(StoreLocation::Registry(template)) => Some(template.for_modules()),
            _ => None,
        };
        let own = stores.iter().filter_map(|store| store.module_template().cloned());
        let templates: Vec<_> = own.chain(config.settings.modules_to.clone().or(in_settings)).collect();
        let catalogs: Vec<_> = stores.iter().filter_map(|store| store.catalog().ok()?).collect();
        let stored =
            catalogs.iter().flat_map(|catalog| catalog.keys()).filter_map(|name| Address::from_repository(name));
        let called = needs.filter(|need| need.is_mirrored() && !need.is_provider()).map(|need| need.address.clone());
        let mut known: HashMap<_, BTreeSet<_>> = HashMap::new();
        let modules =
            stored.chain(called).filter_map(|it| if let Address::Module(module) = it { Some(module) } else { None });
        let (terraforms, others): (BTreeSet<_>, BTreeSet<_>) =
            modules.partition(|it| *it.hostname() == Program::Terraform.registry());
        let name = |template: &Template, module: &ModuleAddress| {
            Some(model::pulled_as(&template.repository(&module.clone().into()).ok()?))
        };
        for template in &templates {
            let own = template.for_terraform();
            let homes = others
                .iter()
                .map(|it| (template, it))
                .chain(terraforms.iter().map(|it| (own.as_ref().unwrap_or(template), it)));
            for (repository, module) in homes.filter_map(|(template, module)| Some((name(template, module)?, module))) {
                known.entry(repository).or_default().insert(module.clone());
            }
            // An older mirror has Terraform's copies under the template's own names.
            for (repository, module) in terraforms.iter().filter_map(|module| Some((name(template, module)?, module))) {
                known.entry(repository).or_insert_with(|| [module.clone()].into());
            }
        }
        Self { stores, templates, known, assumes_public_registry: false }
    }

    /// Where nothing shows a module's registry, takes it to be the public one.
    ///
    /// This is only for a run that downloads nothing from origins. Otherwise, anyone who published that name there
    /// could replace a private module.
    pub(crate) fn assuming_public_registry(self, assumes_public_registry: bool) -> Self {
        Self { assumes_public_registry, ..self }
    }

    /// The need of an `oci://` call that can be identified without the network.
    pub(super) fn need_by_name(&self, call: &Call, program: Program) -> Option<Need> {
        let ModuleSource::Oci(source) = &call.source else { return None };
        let range = Range::ModuleReleases(Version::from_tag(&source.reference)?.to_string().parse().ok()?);
        Some(Need::through(call, self.by_name(source, program, self.assumes_public_registry)?, range))
    }

    /// A repository's name may not tell the whole address, and a digest tells no version, so the stores are asked first.
    pub(super) async fn identify(&self, source: &OciSource, program: Program) -> Identified {
        if source.subdir.contains(['*', '?', '[']) {
            return Identified::Unknown(Unfollowed::Other("the subdirectory of its `oci://` source is a pattern"));
        }
        let (likely, mut version) = (self.by_name(source, program, true), Version::from_tag(&source.reference));
        let mut address = self.by_name(source, program, self.assumes_public_registry);
        for store in &self.stores {
            let stated = match (stated_in(store, source, likely.as_ref()).await, &likely) {
                (Ok(stated), _) => stated,
                (Err(error), Some(likely)) => return Identified::Failed(likely.clone(), error),
                (Err(_), None) => {
                    return Identified::Unknown(Unfollowed::Other(
                        "the repository of its `oci://` source could not be read",
                    ));
                }
            };
            if let Some((stated_address, stated_version)) = stated {
                (address, version) = (Some(stated_address), stated_version.or(version));
                if version.is_some() {
                    break;
                }
            }
        }
        let is_ours = address.is_some()
            || self.templates.iter().flat_map(with_terraforms).any(|template| template.covers(&source.repository));
        match address.zip(version) {
            Some((address, version)) => Identified::Module(address, version),
            None if is_ours => Identified::Unknown(Unfollowed::UnknownOciSource),
            None => Identified::Unknown(Unfollowed::Other("its `oci://` source is not in this mirror")),
        }
    }

    fn by_name(&self, source: &OciSource, program: Program, assume_public: bool) -> Option<ModuleAddress> {
        if let Some(known) = self.known.get(&source.repository) {
            return known.first().filter(|_| known.len() == 1).cloned();
        }
        let mut usable = self.templates.iter().filter(|template| assume_public || template.uses_hostname());
        let of_terraform = |template: &Template| {
            template.for_terraform()?.module_in(&source.repository, &Program::Terraform.registry())
        };
        usable
            .find_map(|template| template.module_in(&source.repository, &program.registry()))
            .or_else(|| self.templates.iter().find_map(of_terraform))
    }
}

/// The address that the store has in the source's repository, with the version if it has the source's manifest.
async fn stated_in(
    store: &Store,
    source: &OciSource,
    by_name: Option<&ModuleAddress>,
) -> Result<Option<(ModuleAddress, Option<Version>)>, Error> {
    let Some(repository) = store.repository_of_source(source, by_name).await? else { return Ok(None) };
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
    let Some((address, version)) = found else { return Ok(None) };
    let home = store.repository(&address.clone().into()).await;
    Ok(home.is_ok_and(|home| home.name() == repository.name()).then_some((address, version)))
}
