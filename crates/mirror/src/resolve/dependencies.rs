//! What each version of a module needs in order to be installed: providers, other modules and git submodules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use estate::{CallPath, Unfollowed};
use model::{Address, Modules, Place, Version};

use super::need::{Choice, Need};
use super::range::Range;
use super::resolution::Resolution;
use super::root::ResolvedRoot;

pub(crate) type VersionId = (Address, Version);

#[derive(Default)]
pub(crate) struct Dependencies {
    /// By the address and the text of the range, since many root modules have the same.
    by_range: BTreeMap<(Address, Option<String>), Dependency>,
    /// A call below it that cannot be mirrored, with a range that would move to this version.
    pub(crate) gaps: BTreeMap<String, (Place, Range)>,
}

/// Something that a module needs directly.
pub(crate) struct Dependency {
    pub(crate) address: Address,
    /// The selected versions, any one of which will do. There is none if the choice has failed.
    pub(crate) versions: BTreeSet<Version>,
    /// What else will do. `None` if lock files or pins name the versions.
    pub(crate) range: Option<Range>,
}

impl Dependencies {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Dependency> {
        self.by_range.values()
    }

    pub(super) fn add(
        &mut self,
        address: &Address,
        range: Option<&Range>,
        versions: impl IntoIterator<Item = Version>,
    ) {
        let new = || Dependency { address: address.clone(), versions: BTreeSet::new(), range: range.cloned() };
        self.by_range
            .entry((address.clone(), range.map(Range::to_string)))
            .or_insert_with(new)
            .versions
            .extend(versions);
    }
}

/// Those of each module version that a root module installs, or else that a counterpart does.
pub(super) fn of(resolution: &Resolution, of_counterparts: bool) -> BTreeMap<VersionId, Dependencies> {
    let mut all = BTreeMap::<_, Dependencies>::new();
    let id = |module: &Need| Some((module.address.clone(), module.chosen()?.version.clone()));
    for root in resolution.roots.iter().filter(|it| it.root.is_counterpart == of_counterparts) {
        let by_call = modules_by_call(root);
        for (module, need) in with_callers(root, &by_call) {
            // A part of the module itself that cannot be read is a need of its own.
            let is_itself = need.address == module.address && need.version() == module.version();
            if let (Some(id), Choice::Chosen(_) | Choice::Failed { .. }, false) = (id(module), &need.choice, is_itself)
            {
                let range = Some(&need.range).filter(|_| !need.is_provider() || need.fixed.is_none());
                all.entry(id).or_default().add(&need.address, range, need.chosen().map(|it| it.version.clone()));
            }
        }
        let is_failure = |reason: &Unfollowed| resolution.modules == Modules::All && *reason != Unfollowed::Direct;
        for (call, _) in root.root.skipped_calls.iter().filter(|(_, reason)| is_failure(reason)) {
            for module in call.path().call_ids().skip(1).filter_map(|call| by_call.get(&call)) {
                let Some(id) = id(module) else { continue };
                all.entry(id)
                    .or_default()
                    .gaps
                    .insert(module.range.to_string(), (call.place.clone(), module.range.clone()));
            }
        }
    }
    // That one root module is locked or pinned to a version which fails says nothing about a module that others can install.
    for dependencies in all.values_mut() {
        let chosen: Vec<_> = dependencies.iter().map(|it| (it.address.clone(), it.versions.clone())).collect();
        for (address, versions) in chosen {
            if let Some(locked) = dependencies.by_range.get_mut(&(address, None)) {
                locked.versions.extend(versions);
            }
        }
    }
    all
}

/// Of the needs for one call, the first is for the module, and the others are for its submodules.
pub(crate) fn modules_by_call(root: &ResolvedRoot) -> HashMap<usize, &Need> {
    let mut by_call = HashMap::new();
    for need in root.modules() {
        if let Some(call) = need.calls.first().and_then(|path| path.call_ids().next()) {
            by_call.entry(call).or_insert(need);
        }
    }
    by_call
}

/// Each need of a root that comes from a remote module, after the need for the nearest such module.
fn with_callers<'a>(root: &'a ResolvedRoot, by_call: &HashMap<usize, &'a Need>) -> Vec<(&'a Need, &'a Need)> {
    // A unit of a remote stack has no call that leads to it from the stack.
    let is_source = |need: &&Need| need.calls.first().is_some_and(CallPath::is_root_source);
    let sources: Vec<_> = root.modules().filter(is_source).collect();
    let mut pairs = Vec::new();
    // A locked version that the constraints no longer allow is of no use, unlike the one to upgrade to.
    for need in root.needs.iter().filter(|need| need.lock_entry().is_none_or(|lock| need.range.allows(&lock.version))) {
        let is_other = |module: &&Need| !std::ptr::eq(*module, need);
        let source = sources.iter().copied().take_while(is_other).last();
        for path in &need.calls {
            let caller = path.call_ids().filter_map(|call| by_call.get(&call).copied()).find(is_other);
            pairs.extend(caller.or(source).map(|module| (module, need)));
        }
    }
    pairs
}
