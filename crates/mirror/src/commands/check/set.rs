//! `check --set`: compares root modules with a set's text. What only a registry could decide is `unknown`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use model::{
    Admission, Constraints, GitVersion, Latest, ModuleAddress, ModuleConstraints, Modules, Platform, Platforms,
    Program, Version,
};

use super::verdict::{self, check_schemes, judge, mirrored_dependencies};
use crate::config::Config;
use crate::context::Context;
use crate::error::{Error, Missing, Remedy};
use crate::report::{Item, Report, Status};
use crate::resolve::{Dependency, OciSources, Request, Root, Set, newest, roots};
use crate::trust::Locked;

type Call = (ModuleAddress, ModuleConstraints);

/// The set is the one in the context's options. Makes no network request.
pub fn check_set(context: &Context, paths: &[PathBuf]) -> Result<Report, Error> {
    let config = &context.config;
    let read = |paths| {
        let mut estate = roots(context, paths)?;
        for root in estate.roots.iter_mut().filter(|_| config.follows_modules()) {
            root.skip_unfollowable_calls(config, config.modules() == Modules::All);
        }
        Ok::<_, Error>(estate)
    };
    let consumers = read(paths)?;
    let other = (paths != config.options.sets).then(|| read(&config.options.sets)).transpose()?;
    let set_estate = other.as_ref().unwrap_or(&consumers);
    let (set, set_roots) = (Set::of_estate(set_estate, context)?, &set_estate.roots);
    let oci_sources = OciSources::new(config, [], set_roots.iter().chain(&consumers.roots));
    let calls_of = |root: &Root| if config.follows_modules() { oci_sources.calls(root) } else { Vec::new() };
    let calls: Vec<Call> = set_roots.iter().flat_map(calls_of).collect();
    let git_versions: BTreeSet<_> = set_roots.iter().flat_map(|root| git_versions_of(config, root)).collect();
    let has_modules = !calls.is_empty() || !git_versions.is_empty();
    if !has_modules && set_roots.iter().all(|root| root.skipped_calls.is_empty() && root.doubts.is_empty()) {
        set.check_not_empty()?;
    }
    let (mut items, nothing, admission) = (set.failures.clone(), Request::default(), &config.settings.admission);
    for root in &consumers.roots {
        for dependency in mirrored_dependencies(config, root)? {
            let request = set.requests.get(&dependency.address.clone().into()).unwrap_or(&nothing);
            items.push(provider_item(config, root, &dependency, request, has_modules));
        }
        for call @ (address, constraints) in &calls_of(root) {
            let item = root.item(address.clone(), constraints.pinned(), Status::Ok);
            let outcome = check_admission(admission, &item).and_then(|()| check_module(call, &calls));
            items.push(judge(item, outcome.map(|()| Vec::new())));
        }
        for version in git_versions_of(config, root) {
            let missing = || Error::from(Missing::GitModuleInSet).with_remedy(Remedy::PublishGitModules);
            let doubt = "only `check --from` can tell whether this `ref` is at a denied commit";
            let warnings = admission.bans_commits(&version.address().clone().into()).then(|| doubt.to_owned());
            let outcome = git_versions.contains(&version).then(|| Vec::from_iter(warnings)).ok_or_else(missing);
            let item = root.item(version.address().clone(), Some(version.into()), Status::Ok);
            let outcome = check_admission(admission, &item).and(outcome);
            items.push(judge(item, outcome));
        }
    }
    verdict::report(context, &consumers, items)
}

fn check_admission(admission: &Admission, item: &Item) -> Result<(), Error> {
    Ok(item.address.iter().try_for_each(|address| admission.check_pin(address, item.version.as_ref()))?)
}

fn git_versions_of(config: &Config, root: &Root) -> Vec<GitVersion> {
    let calls = root.git_calls().filter(|_| config.modules() == Modules::All);
    calls.filter_map(|source| GitVersion::pinned(&source.address, &source.reference)).collect()
}

fn provider_item(
    config: &Config,
    root: &Root,
    dependency: &Dependency,
    request: &Request,
    set_has_modules: bool,
) -> Item {
    let item = verdict::item(config, root, dependency);
    let fixed = match dependency.fixed() {
        Ok(fixed) => fixed,
        Err(error) => return item.with_error(error),
    };
    let remedy = dependency.remedy(fixed.as_ref());
    let (admission, address) = (&config.settings.admission, dependency.address.clone().into());
    let admitted = request.exact.keys().filter(|it| admission.check(&address, it, None).is_ok());
    let version = fixed.or_else(|| newest(admitted, &dependency.constraints, Latest::Newest(1)).pop());
    let item = Item { version: version.clone(), ..item };
    if let Err(error) = check_admission(admission, &item) {
        return item.with_error(error);
    }
    let policy = config.settings.policy(&dependency.address);
    let outcome = match why_not_selected(dependency, version.as_ref(), request, policy.latest) {
        None => check_entry(config, dependency, request, policy.platforms),
        Some(missing) => {
            let missing = if set_has_modules && !missing.is_uncertain() { Missing::SelectedByModule } else { missing };
            Err(Error::from(missing).with_remedy(remedy))
        }
    };
    judge(item, outcome.map(|()| Vec::new()))
}

/// `None` if the set selects `version`, or without one, some version that the dependency allows.
fn why_not_selected(
    dependency: &Dependency,
    version: Option<&Version>,
    request: &Request,
    latest: Latest,
) -> Option<Missing> {
    let by_range = |range: &Constraints| Missing::SelectedByRange(range.to_string());
    let Some(version) = version else {
        // A range that has all of the dependency's constraints can select only versions that match them.
        if request.ranges.keys().any(|range| range.and(&dependency.constraints) == *range) {
            return None;
        }
        return Some(
            request.ranges.keys().next().map_or_else(|| Missing::MatchInSet(dependency.place.clone()), by_range),
        );
    };
    match request.ranges.keys().find(|range| range.allows(version)) {
        _ if request.exact.contains_key(version) => None,
        Some(_) if latest == Latest::All => None,
        Some(range) => Some(by_range(range)),
        None => Some(Missing::VersionInSet),
    }
}

/// Here `--platform` gives the platforms of the root modules, and the settings give those of the set.
fn check_entry(
    config: &Config,
    dependency: &Dependency,
    request: &Request,
    mirrored: Option<Platforms>,
) -> Result<(), Error> {
    if let Some(Platforms::Only(needed)) = &config.options.platforms {
        let mirrored = mirrored.unwrap_or_else(|| Platforms::Only(Platform::defaults()));
        let missing: BTreeSet<_> = needed.iter().filter(|platform| !mirrored.contains(platform)).cloned().collect();
        if !missing.is_empty() {
            return Err(Missing::PlatformsInSet(missing).into());
        }
    }
    let Some(lock) = dependency.lock_entry().map(Locked) else { return Ok(()) };
    // Two complete checksum lists of one release that share only the `_manifest.json` line are from different builds.
    let shared = |other: Locked<'_>| lock.zh().filter(|digest| other.has_zip(*digest)).count();
    let is_other_build = |other: Locked<'_>| lock.zh().count() > 2 && other.zh().count() > 2 && shared(other) <= 1;
    if request.exact.get(&lock.0.version).into_iter().flat_map(|it| &it.lock_entries).map(Locked).any(is_other_build) {
        return Err(lock.conflict());
    }
    check_schemes(lock, dependency.program == Program::Tofu)
}

fn check_module((address, needed): &Call, calls: &[Call]) -> Result<(), Error> {
    let in_set = calls.iter().filter(|call| call.0 == *address).map(|call| &call.1);
    let satisfies = |theirs: &ModuleConstraints| {
        theirs.to_string() == needed.to_string() || theirs.pinned().is_some_and(|it| needed.allows(&it))
    };
    if in_set.clone().any(satisfies) {
        return Ok(());
    }
    let range = in_set.clone().find(|theirs| theirs.pinned().is_none());
    let missing = range.map_or(Missing::ModuleInSet, |range| Missing::SelectedByRange(range.to_string()));
    Err(Error::from(missing)
        .with_remedy(Remedy::AddModule { source: address.to_string(), version: needed.to_string() }))
}
