//! `check` against a set: compares root modules with the set's text. What only a store could decide is `unknown`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use model::{Address, Constraints, Latest, LockEntry, Platform, Platforms, Program, ProviderAddress, Version};
use package::Locked;

use super::report::{migration_warning, report};
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Missing, Remedy, Usage};
use crate::installable::check_schemes;
use crate::report::{Item, Report, Status};
use crate::resolve::{Need, OciSources, Purpose, Range, Resolution, ResolvedRoot};
use crate::warning::{Advice, Warning};

/// What the set asks for of one address, each thing once.
#[derive(Default)]
struct Asked {
    /// Each with the lock entries that select it.
    versions: BTreeMap<Version, Vec<LockEntry>>,
    /// Those that are no pins, by their text.
    ranges: BTreeMap<String, Range>,
}

struct SetCheck<'a> {
    config: &'a Config,
    asked: BTreeMap<Address, Asked>,
    has_modules: bool,
    platforms: Option<&'a Platforms>,
}

/// The set is the one in the context. `platforms` are those of the root modules. Makes no network request.
pub fn check_set(context: &Context, paths: &[PathBuf], platforms: Option<&Platforms>) -> Result<Report, Error> {
    let config = &context.config;
    let consumers = (paths != config.sets).then(|| Resolution::read(context, paths, Purpose::Check)).transpose()?;
    let mut set = Resolution::read(context, &config.sets, Purpose::Mirror)?;
    set.warn_of_stale_locks(context);
    let oci_sources = OciSources::new(config, [], set.needs().chain(consumers.iter().flat_map(Resolution::needs)));
    set.identify_oci_calls(&oci_sources);
    if set.is_empty(config) && set.uncertainty().is_none() {
        return Err(Usage::EmptySet.into());
    }
    let has_modules = set.roots.iter().flat_map(ResolvedRoot::modules).any(Need::is_mirrored);
    let check = SetCheck { config, asked: asked_by(&set), has_modules, platforms };
    let mut items = set.failures();

    let mut consumers = consumers.unwrap_or_else(|| set.for_check(config));
    consumers.identify_oci_calls(&oci_sources);
    for root in &consumers.roots {
        items.extend(root.needs.iter().filter(|need| need.is_mirrored()).map(|need| check.item(root, need)));
    }
    report(context, &consumers, items)
}

fn asked_by(set: &Resolution) -> BTreeMap<Address, Asked> {
    let mut all: BTreeMap<_, Asked> = BTreeMap::new();
    for need in set.needs().filter(|need| need.is_mirrored()) {
        let asked = all.entry(need.address.clone()).or_default();
        let Some(version) = need.named_version() else {
            asked.ranges.insert(need.range.to_string(), need.range.clone());
            continue;
        };
        let entries = asked.versions.entry(version).or_default();
        entries.extend(need.lock_entry().filter(|new| entries.iter().all(|old| old.hashes != new.hashes)).cloned());
    }
    all
}

impl SetCheck<'_> {
    fn item(&self, root: &ResolvedRoot, need: &Need) -> Item {
        let (admission, nothing) = (&self.config.settings.admission, Asked::default());
        let asked = self.asked.get(&need.address).unwrap_or(&nothing);
        let item = Item { lock_for: self.config.lock_for(root.root.program), ..root.item(need, Status::Ok) }
            .with_warnings(migration_warning(self.config, root, need));
        if let Some(error) = need.error() {
            return item.with_error(error.clone());
        }
        let admitted = asked.versions.keys().filter(|it| admission.check(&need.address, it, None).is_ok());
        let version = match need.named_version() {
            None if need.is_provider() => need.range.newest(admitted),
            version => version,
        };
        let outcome = admission.check_pin(&need.address, version.as_ref()).map_err(Error::from).and_then(|()| {
            match &need.address {
                Address::Provider(provider) => {
                    self.check_selected(provider, need, version.as_ref(), asked)?;
                    self.check_entry(provider, need, asked, root.root.program).map(|()| Vec::new())
                }
                _ => self.check_module(need, asked),
            }
        });
        Item { version, ..item }.with_verdict(outcome.and_then(|warnings| self.check_locked(need).map(|()| warnings)))
    }

    fn check_locked(&self, need: &Need) -> Result<(), Error> {
        let Some(lock) = &self.config.lock else { return Ok(()) };
        let is_locked = if need.is_provider() {
            lock.entries.of_address(&need.address).next().is_some()
        } else {
            need.version_in(lock).is_some()
        };
        if is_locked { Ok(()) } else { Err(lock.not_locked()) }
    }

    /// Fails unless the set selects `version`, or without one, some version that the need allows.
    fn check_selected(
        &self,
        provider: &ProviderAddress,
        need: &Need,
        version: Option<&Version>,
        asked: &Asked,
    ) -> Result<(), Error> {
        let (mut ranges, by_range) =
            (asked.ranges.values(), |range: &Range| Missing::SelectedByRange(range.to_string()));
        // A range that has all of the need's constraints can select only versions that match them.
        let is_narrower = |range: &Constraints| need.range.constraints().is_some_and(|own| range.and(own) == *range);
        let missing = match version {
            None if ranges.clone().filter_map(Range::constraints).any(is_narrower) => return Ok(()),
            None => ranges.next().map_or_else(|| Missing::MatchInSet(need.place.clone()), by_range),
            Some(version) if asked.versions.contains_key(version) => return Ok(()),
            Some(version) => match ranges.find(|range| range.allows(version)) {
                Some(_) if self.config.settings.policy(provider).latest == Latest::All => return Ok(()),
                range => range.map_or(Missing::VersionInSet, by_range),
            },
        };
        let missing = if self.has_modules && !missing.is_uncertain() { Missing::SelectedByModule } else { missing };
        Err(Error::from(missing).with_remedy(need.remedy()))
    }

    fn check_entry(
        &self,
        provider: &ProviderAddress,
        need: &Need,
        asked: &Asked,
        program: Program,
    ) -> Result<(), Error> {
        if let Some(Platforms::Only(needed)) = self.platforms {
            let mirrored = self
                .config
                .settings
                .policy(provider)
                .platforms
                .unwrap_or_else(|| Platforms::Only(Platform::defaults()));
            let missing: BTreeSet<_> = needed.iter().filter(|platform| !mirrored.contains(platform)).cloned().collect();
            if !missing.is_empty() {
                return Err(Missing::PlatformsInSet(missing).into());
            }
        }
        let Some(lock) = need.lock_entry().map(Locked) else { return Ok(()) };
        if asked.versions.get(&lock.0.version).into_iter().flatten().any(|other| lock.contradicts(Locked(other))) {
            return Err(lock.conflict().into());
        }
        check_schemes(lock, program == Program::Tofu)
    }

    fn check_module(&self, need: &Need, asked: &Asked) -> Result<Vec<Warning>, Error> {
        let range = need.range.to_string();
        if asked.ranges.contains_key(&range) || need.range.newest(asked.versions.keys()).is_some() {
            let doubt = || Warning::new("the settings deny commits of this repository", Advice::CheckStoreForCommit);
            return Ok(Vec::from_iter(self.config.settings.admission.bans_commits(&need.address).then(doubt)));
        } else if need.range.git_source().is_some() {
            return Err(Error::from(Missing::GitModuleInSet).with_remedy(need.remedy()));
        }
        let missing = asked.ranges.keys().next().cloned().map_or(Missing::ModuleInSet, Missing::SelectedByRange);
        Err(Error::from(missing).with_remedy(Remedy::AddModule { source: need.address.to_string(), version: range }))
    }
}
