//! One root module of a resolution: its program, its needs and its gaps.

use estate::{ModuleSource, Provider, Reason, Remedy, Root, Unfollowed};
use model::{Address, Modules};

use super::need::{Choice, Need};
use super::purpose::Purpose;
use super::range::Range;
use crate::config::Config;
use crate::error::{Gap, Unusable};
use crate::report::{Item, Status};

pub struct ResolvedRoot {
    /// Its folder, program, lock file and state.
    pub root: Root,
    /// Its providers in order, and then its modules.
    pub needs: Vec<Need>,
    /// The entries of its lock file that nothing requires.
    pub(crate) unused: Vec<Need>,
    pub(crate) gaps: Vec<Gap>,
}

impl ResolvedRoot {
    /// `followed` are the needs for the calls that have been followed. The error is the root, which cannot be read.
    pub(super) fn new(
        config: &Config,
        purpose: Purpose,
        mut root: Root,
        followed: Vec<Need>,
    ) -> Result<Self, Box<Root>> {
        let providers = match root.error.take().map_or_else(|| estate::providers(&root), Err) {
            Ok(providers) => providers,
            Err(error) => {
                root.error = Some(error);
                return Err(Box::new(root));
            }
        };
        let all = providers.iter().flat_map(|provider| provider_needs(config, purpose, provider));
        let counts_locked = purpose.reads_as_set() || root.is_incomplete();
        let (mut needs, unused): (Vec<_>, _) = all.partition(|need| need.reason != Reason::LockFile || counts_locked);
        needs.extend(followed);
        needs.extend(unfollowed_needs(&root, purpose.modules(config)));
        // The same root module reports them as its own program reads it.
        let gaps = if root.is_counterpart { Vec::new() } else { gaps(&root) };
        Ok(Self { root, needs, unused, gaps })
    }

    /// One root that needs all that both do, under the name of this one.
    pub(crate) fn merged(self, other: Self, config: &Config, purpose: Purpose) -> Result<Self, estate::Error> {
        let (root, needs) = (self.root.merged(other.root), self.needs.into_iter().chain(other.needs).collect());
        Self { root, needs, ..self }.for_purpose(config, purpose)
    }

    /// The same root with the calls that have been followed, and its providers as `purpose` sees them.
    pub(crate) fn for_purpose(mut self, config: &Config, purpose: Purpose) -> Result<Self, estate::Error> {
        self.needs.retain(|need| !need.is_provider() && need.is_mirrored());
        Self::new(config, purpose, self.root, self.needs).map_err(|root| root.error.expect("it cannot be read"))
    }

    /// Counts every entry of the lock file as a need.
    pub(crate) fn keep_unused(&mut self) {
        self.needs.append(&mut self.unused);
        self.needs.sort_by(|a, b| a.address.cmp(&b.address));
    }

    pub fn name(&self) -> String {
        self.root.name()
    }

    pub(crate) fn providers(&self) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(|need| need.is_provider())
    }

    pub fn modules(&self) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(|need| !need.is_provider())
    }

    /// An item for each of its modules that differs from `tofumirror.lock`.
    pub(crate) fn lock_conflicts(&self) -> impl Iterator<Item = Item> {
        let conflicts =
            self.modules().filter_map(|need| Some((need, need.error().filter(|it| it.is_lock_conflict())?)));
        conflicts.map(|(need, error)| self.item(need, Status::Failed).with_error(error.clone()))
    }

    pub(crate) fn item(&self, need: &Need, status: Status) -> Item {
        let item = Item::new(need.address.clone(), need.version().cloned(), status);
        Item { root: Some(self.name()), calls: need.calls.clone(), ..item }
    }
}

fn provider_needs(config: &Config, purpose: Purpose, provider: &Provider) -> Vec<Need> {
    let Provider { address, constraints, alternatives, place, calls, reason, lock, .. } = provider;
    let need = |range: &model::Constraints| Need {
        calls: calls.clone(),
        reason: *reason,
        ..Need::new(address.clone(), Range::Releases(range.clone()), place)
    };
    let locked = lock.as_ref().map(|lock| &lock.entry.version);
    let installed = Need { lock: lock.clone(), ..need(constraints) };
    match locked {
        _ if config.is_direct(&address.to_string()) => {
            vec![Need { fixed: locked.cloned(), ..installed }.with_choice(Choice::Direct)]
        }
        None if purpose.reads_as_set() => alternatives.iter().map(need).collect(),
        Some(locked) if purpose.reads_as_set() => {
            // A lock file cannot be upgraded from a mirror until the mirror has another version to move to.
            let is_denied =
                config.settings.admission.check_bans(&Address::from(address.clone()), locked, None).is_err();
            let required = alternatives.iter().filter(|_| *reason != Reason::LockFile);
            let upgrades = required.filter(|range| is_denied || !range.allows(locked));
            let range = alternatives.iter().find(|range| range.allows(locked)).unwrap_or(constraints);
            let kept = Need { fixed: Some(locked.clone()), lock: lock.clone(), ..need(range) };
            [kept].into_iter().chain(upgrades.map(|range| Need { is_upgrade: true, ..need(range) })).collect()
        }
        Some(locked) if !purpose.upgrades() => {
            if constraints.allows(locked) {
                return vec![Need { fixed: Some(locked.clone()), ..installed }];
            }
            let (locked, constraints, place) = (locked.clone(), constraints.clone(), place.clone());
            let error = Unusable::LockedOutsideConstraints { locked, constraints, place }.into();
            vec![installed.with_choice(Choice::Failed { version: None, error })]
        }
        // A new lock entry is only for a version that the mirror lists, as `init` chooses it.
        _ if matches!(purpose, Purpose::Lock { .. } | Purpose::Init { .. }) => vec![Need { fixed: None, ..installed }],
        _ => vec![installed],
    }
}

fn unfollowed_needs(root: &Root, modules: Modules) -> impl Iterator<Item = Need> {
    let waiting = if modules == Modules::None { Choice::Skipped } else { Choice::Open };
    let skipped = root
        .skipped_calls
        .iter()
        .map(|(call, reason)| (call, if *reason == Unfollowed::Direct { Choice::Direct } else { Choice::Skipped }));
    let calls = root.calls.iter().map(move |call| (call, waiting.clone())).chain(skipped);
    calls.filter_map(|(call, choice)| Some(Need::of_call(call)?.with_choice(choice)))
}

fn gaps(root: &Root) -> Vec<Gap> {
    let (direct, skipped): (Vec<_>, Vec<_>) =
        root.skipped_calls.iter().partition(|(_, reason)| *reason == Unfollowed::Direct);
    let fixed_host = root.fixed_host.clone().filter(|_| !direct.iter().any(|(call, _)| call.is_root_source()));
    let calls = skipped.into_iter().filter_map(|(call, reason)| {
        let (place, what) = (call.place.clone(), call.subject.clone());
        match call.source.clone() {
            // Its callers set that variable, and the call is followed for each of them.
            ModuleSource::Computed { remedy: Some(Remedy::SetInputVariable), .. } if root.is_also_module => None,
            ModuleSource::Computed { reason, remedy } => Some(Gap::Computed { place, what, reason, remedy }),
            _ => Some(Gap::Call { place, what, reason: *reason }),
        }
    });
    let fixed_host =
        fixed_host.map(|(place, host)| Gap::FixedHost { place, is_default: host == root.program.registry(), host });
    calls.chain(root.doubts.iter().cloned().map(Gap::Doubt)).chain(fixed_host).collect()
}
