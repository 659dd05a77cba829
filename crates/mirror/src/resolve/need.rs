//! One provider or module that a root module needs, and the version that was chosen for it.

use std::sync::Arc;

use estate::{Call, CallPath, LockedVersion, ModuleSource, Reason};
use model::{Address, Admission, Constraints, GitRef, LockEntry, Place, Version};

use super::range::Range;
use crate::acquire::Candidate;
use crate::error::{Error, Gap, Remedy};
use crate::project_lock::Lock;

#[derive(Clone)]
pub struct Need {
    pub address: Address,
    pub range: Range,
    /// The version that a lock file or a pin decides. The source is then not asked which versions it has.
    pub(crate) fixed: Option<Version>,
    pub(crate) place: Place,
    /// The calls that lead to it: one path for each module that requires a provider, and one for a module.
    pub(crate) calls: Vec<CallPath>,
    pub(crate) reason: Reason,
    pub(crate) lock: Option<LockedVersion>,
    /// Whether it is only a version to move to, because the locked one is denied or does not match.
    pub(crate) is_upgrade: bool,
    /// Whether it is called by an `oci://` source, which names its version and is read past our routes.
    pub(crate) is_oci: bool,
    pub choice: Choice,
}

#[derive(Clone)]
pub enum Choice {
    /// No source has been asked yet.
    Open,
    /// Its call is not followed, so the mirror is not expected to have it.
    Skipped,
    /// Consumers download it themselves.
    Direct,
    Chosen(Chosen),
    /// `version` is the one that failed, if it got that far.
    Failed {
        version: Option<Version>,
        error: Error,
    },
}

#[derive(Clone)]
pub struct Chosen {
    pub(crate) version: Version,
    /// The further versions that `latest` adds to a mirror. All needs with one range share them.
    pub(crate) older: Arc<[Version]>,
    /// About the newer versions that the settings refuse.
    pub(crate) warnings: Vec<String>,
    /// What is not followed in a git module's own files.
    pub(crate) gaps: Vec<Gap>,
    /// A module has been located in order to read its calls.
    pub(crate) located: Option<Arc<Candidate>>,
}

impl From<Version> for Chosen {
    fn from(version: Version) -> Self {
        Self { version, older: Arc::default(), warnings: Vec::new(), gaps: Vec::new(), located: None }
    }
}

impl Need {
    pub(super) fn new(address: impl Into<Address>, range: Range, place: &Place) -> Self {
        Self {
            address: address.into(),
            // A module's `1.0.0` also matches `1.0.0+a`, and a ref may be a branch.
            fixed: range.constraints().and_then(Constraints::pinned),
            range,
            place: place.clone(),
            calls: Vec::new(),
            reason: Reason::Configuration,
            lock: None,
            is_upgrade: false,
            is_oci: false,
            choice: Choice::Open,
        }
    }

    /// The need for a module that `call` leads to: its own, a git submodule, or what an `oci://` source stands for.
    pub(super) fn through(call: &Call, address: impl Into<Address>, range: Range) -> Self {
        Self { calls: vec![call.path()], ..Self::new(address, range, &call.place) }
    }

    /// `None` unless the source has an address that can be mirrored.
    pub(super) fn of_call(call: &Call) -> Option<Self> {
        match &call.source {
            ModuleSource::Registry { address, constraints, .. } => {
                Some(Self::through(call, address.clone(), Range::ModuleReleases(constraints.clone())))
            }
            ModuleSource::Git(source) => Some(Self::through(call, source.address.clone(), Range::Ref(source.clone()))),
            _ => None,
        }
    }

    pub(super) fn with_choice(self, choice: Choice) -> Self {
        Self { choice, ..self }
    }

    /// The same need, whose chosen version has turned out to be unusable.
    pub(super) fn failed(&self, error: impl Into<Error>) -> Self {
        self.clone().with_choice(Choice::Failed { version: self.version().cloned(), error: error.into() })
    }

    /// The outcome if no version can be chosen. A refusal is about the version that the text names, if it names one.
    pub(super) fn no_choice(&self, error: Error) -> Choice {
        let refused = self.range.pinned().filter(|_| matches!(error, Error::Refused(_)));
        Choice::Failed { version: self.fixed.clone().or(refused), error }
    }

    /// Goes back to the locked version if an origin lists nothing newer. It may have withdrawn that, or never have had it.
    pub(crate) fn avoid_downgrade(&mut self, admission: &Admission) {
        let Some(locked) = self.lock_entry().map(|entry| entry.version.clone()) else { return };
        let is_worse =
            self.chosen().is_some_and(|it| it.version < locked) || matches!(self.error(), Some(Error::Missing(_)));
        if is_worse && self.range.allows(&locked) && admission.check(&self.address, &locked, None).is_ok() {
            self.choice = Choice::Chosen(locked.into());
        }
    }

    /// The same need with `range`, as if nothing were locked or chosen.
    pub(crate) fn open(&self, range: Range) -> Self {
        Self { range, fixed: None, choice: Choice::Open, ..self.clone() }
    }

    /// Lets a provider take the newest version that its constraints allow, whatever its lock entry says.
    pub(crate) fn unlock(&mut self) {
        let is_pinned = self.lock_entry().is_some_and(|entry| self.range.pinned().as_ref() == Some(&entry.version));
        if self.is_provider() && self.is_mirrored() && !is_pinned {
            (self.fixed, self.choice) = (None, Choice::Open);
        }
    }

    /// Whether the mirror is expected to have it.
    pub fn is_mirrored(&self) -> bool {
        !matches!(self.choice, Choice::Skipped | Choice::Direct)
    }

    pub(crate) fn is_provider(&self) -> bool {
        matches!(self.address, Address::Provider(_))
    }

    pub(crate) fn chosen(&self) -> Option<&Chosen> {
        if let Choice::Chosen(chosen) = &self.choice { Some(chosen) } else { None }
    }

    pub(crate) fn error(&self) -> Option<&Error> {
        if let Choice::Failed { error, .. } = &self.choice { Some(error) } else { None }
    }

    /// As far as it is known.
    pub(crate) fn version(&self) -> Option<&Version> {
        match &self.choice {
            Choice::Chosen(chosen) => Some(&chosen.version),
            Choice::Failed { version, .. } => version.as_ref(),
            Choice::Open | Choice::Skipped | Choice::Direct => self.fixed.as_ref(),
        }
    }

    /// The version that a lock file or its own text names.
    pub(crate) fn named_version(&self) -> Option<Version> {
        self.fixed.clone().or_else(|| self.range.pinned())
    }

    /// Whether nothing that is added to a mirror could change its version. A ref counts until it turns out to be a branch.
    pub(crate) fn is_exact(&self) -> bool {
        let is_branch = self.version().and_then(Version::git).is_some_and(|version| version.head().is_some());
        self.named_version().is_some() && !is_branch
    }

    /// Whether a choice among other versions could give this one.
    pub(crate) fn accepts(&self, version: &Version) -> bool {
        self.fixed.as_ref().map_or_else(|| self.range.allows(version), |fixed| fixed == version)
    }

    /// The version that `lock` gives a call of a module. That of a branch has no sequence number.
    pub(crate) fn version_in(&self, lock: &Lock) -> Option<Version> {
        match &self.range {
            Range::ModuleReleases(_) if self.is_oci => {
                self.fixed.clone().filter(|it| lock.has_module(&self.address, it))
            }
            Range::ModuleReleases(range) => lock.choice(&self.address, |it| range.allows(it)).cloned(),
            Range::Ref(source) => lock.version_of(&GitRef::from(&**source)),
            Range::Releases(_) => None,
        }
    }

    pub(crate) fn lock_entry(&self) -> Option<&LockEntry> {
        self.lock.as_ref().map(|lock| &lock.entry)
    }

    /// Whether its lock entry was written by the other program, for that program's public registry.
    pub(crate) fn needs_migration(&self) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.needs_migration)
    }

    /// How to get it into the mirror.
    pub(crate) fn remedy(&self) -> Remedy {
        let range = self.version().map(Constraints::exactly).or_else(|| self.range.constraints().cloned());
        Remedy::Mirror(self.address.clone(), range.unwrap_or_default())
    }
}
