//! The actions that bring one version to the destination. Planning does no I/O.

use std::collections::BTreeSet;
use std::fmt;

use model::{Platform, Platforms};

use crate::acquire::StoredIn;
use crate::error::{Error, Missing};
use crate::report::Status;
use crate::text::for_platforms;

type Set = BTreeSet<Platform>;

/// All that a plan depends on.
pub(super) struct Situation<'a> {
    pub(super) wanted: &'a Platforms,
    pub(super) require_platforms: bool,
    pub(super) tag_exists: bool,
    /// The platforms under the destination's tag that have all their blobs, and those that do not.
    pub(super) complete: Set,
    pub(super) incomplete: Set,
    /// The platforms that can be had, and where they are. `None` means that they have to be downloaded.
    pub(super) offered: Set,
    pub(super) location: Option<StoredIn>,
    /// For messages: every platform that the source has.
    pub(super) available: &'a Set,
    /// The platforms in the publisher's checksum list.
    pub(super) built: Set,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Gets packages from an upstream into the staging layout.
    Download(Set),
    Copy(Set),
    /// Copies packages that the tag already refers to.
    Repair(Set),
    CreateTag,
    UpdateTag,
    CopySignatures,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// In the order in which they are executed.
    pub(super) actions: Vec<Action>,
    pub(super) warnings: Vec<String>,
}

impl Plan {
    pub(super) fn new(situation: &Situation<'_>) -> Result<Self, Error> {
        let Situation { complete, incomplete, offered, .. } = situation;
        let unrepairable = incomplete - offered;
        if !unrepairable.is_empty() {
            return Err(Missing::Unrepairable(unrepairable).into());
        }
        let wanted = match situation.wanted {
            Platforms::Only(wanted) => wanted.clone(),
            Platforms::All => offered | complete,
        };
        let new = &(&wanted - complete) - incomplete;
        let warnings = check_unavailable(situation, &wanted, &new - offered)?;
        let new = &new & offered;
        let needed = &new | incomplete;
        if needed.is_empty() {
            return Ok(Self { actions: Vec::new(), warnings });
        }
        let actions = [
            situation.location.is_none().then_some(Action::Download(needed)),
            (!new.is_empty()).then_some(Action::Copy(new)),
            (!incomplete.is_empty()).then(|| Action::Repair(incomplete.clone())),
            Some(if situation.tag_exists { Action::UpdateTag } else { Action::CreateTag }),
        ];
        Ok(Self { actions: actions.into_iter().flatten().collect(), warnings })
    }

    /// The platforms whose packages are copied.
    pub(super) fn platforms(&self) -> Set {
        let copied = self.actions.iter().filter_map(|action| match action {
            Action::Copy(platforms) | Action::Repair(platforms) => Some(platforms),
            _ => None,
        });
        copied.flatten().cloned().collect()
    }

    /// The result, unless an action fails or another process gets there first.
    pub(super) fn status(&self) -> Status {
        match &self.actions[..] {
            [] => Status::Unchanged,
            actions if actions.contains(&Action::CreateTag) => Status::Added,
            _ => Status::Updated,
        }
    }
}

/// Decides whether the `unavailable` ones of the `wanted` platforms are an error or a warning.
fn check_unavailable(situation: &Situation<'_>, wanted: &Set, unavailable: Set) -> Result<Vec<String>, Error> {
    let has_any = unavailable.len() < wanted.len();
    if unavailable.is_empty() && has_any {
        return Ok(Vec::new());
    }
    let (available, not_mirrored) = (situation.available.clone(), &unavailable & &situation.built);
    if situation.location == Some(StoredIn::Source) && !not_mirrored.is_empty() {
        return Err(Missing::PlatformsInSourceStore { wanted: not_mirrored, available }.into());
    }
    let missing = Missing::PlatformsAtSource { wanted: unavailable, available };
    if has_any && !situation.require_platforms { Ok(vec![missing.to_string()]) } else { Err(missing.into()) }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut on = |verb, platforms: &Set| {
            let noun = if platforms.len() == 1 { "package" } else { "packages" };
            write!(f, "{verb} the {noun}{}", for_platforms(platforms))
        };
        match self {
            Self::Download(platforms) => on("fetch and verify", platforms),
            Self::Copy(platforms) => on("copy", platforms),
            Self::Repair(platforms) => on("restore", platforms),
            Self::CreateTag => f.write_str("create the tag"),
            Self::UpdateTag => f.write_str("update the tag"),
            Self::CopySignatures => f.write_str("copy the cosign signatures"),
        }
    }
}

#[cfg(test)]
#[path = "plan_tests.rs"]
mod tests;
