//! What each version of a module needs in order to be installed: providers, other modules and git submodules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use estate::CallPath;
use model::{Address, Version};

use super::need::{Choice, Need};
use super::resolution::Resolution;
use super::root::ResolvedRoot;

pub(crate) type VersionId = (Address, Version);

/// Something that a module needs directly.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dependency {
    pub(crate) address: Address,
    /// Any one of them will do. There is none if no version could be chosen.
    pub(crate) versions: BTreeSet<Version>,
}

pub(super) fn of(resolution: &Resolution) -> BTreeMap<VersionId, BTreeSet<Dependency>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    // That one root module is locked to a version which fails says nothing about the modules that it shares with others.
    let mut any = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, need) in resolution.roots.iter().flat_map(with_callers) {
        let (Some(caller), Choice::Chosen(_) | Choice::Failed { .. }) = (module.chosen(), &need.choice) else {
            continue;
        };
        let (id, version) =
            ((module.address.clone(), caller.version.clone()), need.chosen().map(|it| it.version.clone()));
        // A part of the module itself that cannot be read is a need of its own.
        if need.address == module.address && need.version() == module.version() {
            continue;
        }
        any.entry((id.clone(), &need.address)).or_default().extend(version.clone());
        if need.lock.is_none() {
            all.entry(id)
                .or_default()
                .insert(Dependency { address: need.address.clone(), versions: version.into_iter().collect() });
        }
    }
    for ((id, address), versions) in any {
        all.entry(id).or_default().insert(Dependency { address: address.clone(), versions });
    }
    all
}

/// Each need of a root that comes from a remote module, after the need for the nearest such module.
fn with_callers(root: &ResolvedRoot) -> Vec<(&Need, &Need)> {
    let mut by_call = HashMap::new();
    // Of the needs for one call, the first is for the module, and the others are for its submodules.
    for need in root.modules() {
        if let Some(call) = need.calls.first().and_then(|path| path.call_ids().next()) {
            by_call.entry(call).or_insert(need);
        }
    }
    // A unit of a remote stack has no call that leads to it from the stack.
    let is_source = |need: &&Need| need.calls.first().is_some_and(CallPath::is_root_source);
    let sources: Vec<_> = root.modules().filter(is_source).collect();
    let mut pairs = Vec::new();
    for need in root.needs.iter().filter(|need| !need.is_upgrade) {
        let is_other = |module: &&Need| !std::ptr::eq(*module, need);
        let source = sources.iter().copied().take_while(is_other).last();
        for path in &need.calls {
            let caller = path.call_ids().filter_map(|call| by_call.get(&call).copied()).find(is_other);
            pairs.extend(caller.or(source).map(|module| (module, need)));
        }
    }
    pairs
}
