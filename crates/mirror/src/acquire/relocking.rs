//! What a run that writes lock files does differently from one that only obeys them.

use std::collections::HashSet;

use model::{Address, GitRef, Name, Version};

use crate::sources::Store;

/// The providers and modules whose locked versions do not count.
#[derive(Clone, Debug, Default)]
pub enum Upgrades {
    #[default]
    None,
    All,
    Named(Vec<Name>),
}

#[derive(Default)]
pub(crate) struct Relocking<'a> {
    pub(crate) upgrades: Upgrades,
    /// For a run that locks from the origins: the providers' versions that the root modules have locked already.
    pub(crate) kept: Option<HashSet<(Address, Version)>>,
    /// Where such a run finds a locked version that its origin no longer has, and a team's own releases.
    pub(crate) mirror: Option<&'a Store>,
}

impl Upgrades {
    pub(crate) fn cover(&self, address: &Address) -> bool {
        self.include(|name| name.matches(address))
    }

    pub(crate) fn cover_ref(&self, git_ref: &GitRef) -> bool {
        self.include(|name| name.matches_ref(git_ref))
    }

    fn include(&self, matches: impl Fn(&Name) -> bool) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Named(names) => names.iter().any(matches),
        }
    }
}
