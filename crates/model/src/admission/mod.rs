//! The settings `allow`, `deny` and `minimum_age`: what may be in the mirror, and how soon.

mod age;
mod ban;
mod git_identity;
mod pattern;

use std::collections::BTreeMap;

pub use self::age::MinimumAge;
use self::ban::Ban;
use self::git_identity::identity;
use self::pattern::AddressPattern;
use crate::selector::Selector;
use crate::syntax::Entry;
use crate::{Address, DirectPrefix, InputError, Place, Version};

/// The rule that keeps an address or a version out. Its text completes "it is".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Forbidden {
    #[error("not allowed by the `allow` list at {place}")]
    NotAllowed {
        place: Place,
        /// The item that would allow it.
        pattern: String,
    },
    #[error("denied by `deny = [\"{rule}\"]` at {place}")]
    Denied { rule: String, place: Place },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Admission {
    allow: Option<(Vec<AddressPattern>, Place)>,
    minimum_age: Option<MinimumAge>,
    blocks: BTreeMap<Selector, Block>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Block {
    bans: Vec<Ban>,
    minimum_age: Option<MinimumAge>,
}

impl Admission {
    pub(crate) const BLOCK_KEYS: &[&str] = &["deny", "minimum_age"];

    /// Reads `allow`, `deny` or `minimum_age` outside a block.
    pub(crate) fn set(&mut self, entry: &Entry<'_>) -> Result<(), InputError> {
        match entry.name.as_ref() {
            "allow" => self.allow = Some((AddressPattern::read_list(entry)?, entry.place())),
            "minimum_age" => self.minimum_age = Some(MinimumAge::read(entry)?),
            _ => {
                return Err(entry.error(
                    "`deny` belongs in a `provider`, `module` or `tofu` block, where `deny = [\"*\"]` denies every version",
                ));
            }
        }
        Ok(())
    }

    /// Reads one of [`Self::BLOCK_KEYS`].
    pub(crate) fn set_for(&mut self, selector: &Selector, entry: &Entry<'_>) -> Result<(), InputError> {
        let block = self.blocks.entry(selector.clone()).or_default();
        if entry.name == "minimum_age" {
            block.minimum_age = Some(MinimumAge::read(entry)?);
            return Ok(());
        }
        for (text, value) in entry.strings()? {
            let ban = Ban::parse(&text, matches!(selector, Selector::Exact(Address::Git(_))), value.place());
            block.bans.push(ban.map_err(|error| value.error(error))?);
        }
        Ok(())
    }

    /// Fails for a ban that nothing could enforce.
    pub(crate) fn check_direct(&self, direct: &[DirectPrefix]) -> Result<(), InputError> {
        let is_direct = |address: &Address| direct.iter().any(|prefix| prefix.covers(&address.location()));
        for (selector, block) in &self.blocks {
            if let Some(ban) = block.bans.first().filter(|_| selector.addresses().iter().any(is_direct)) {
                let reason = "`deny` has no effect on an address that `direct` covers, because consumers do not get that \
                              from the mirror; remove one of the two, or put the hostname of the mirrored registry in the label";
                return Err(InputError::new(ban.place.clone(), reason));
            }
        }
        Ok(())
    }

    pub fn check_address(&self, address: &Address) -> Result<(), Forbidden> {
        let Some((patterns, place)) = &self.allow else { return Ok(()) };
        if patterns.iter().any(|pattern| pattern.matches(address)) {
            return Ok(());
        }
        Err(Forbidden::NotAllowed { place: place.clone(), pattern: AddressPattern::naming(address) })
    }

    /// Allows tofu itself, for settings that have a block for it.
    pub(crate) fn allow_tofu(&mut self) {
        self.allow.iter_mut().for_each(|(patterns, _)| patterns.push(AddressPattern::Tofu));
    }

    /// Applies `allow` and `deny`. `commit` is the one that a git module's version stands for, if that is known.
    pub fn check(&self, address: &Address, version: &Version, commit: Option<&str>) -> Result<(), Forbidden> {
        self.check_bans(address, version, commit).and_then(|()| self.check_address(address))
    }

    /// For constraints, which name a version only if they pin one.
    pub fn check_pin(&self, address: &Address, pinned: Option<&Version>) -> Result<(), Forbidden> {
        pinned.map_or_else(|| self.check_address(address), |version| self.check(address, version, None))
    }

    /// Applies only `deny`.
    pub fn check_bans(&self, address: &Address, version: &Version, commit: Option<&str>) -> Result<(), Forbidden> {
        let Some(ban) = self.bans(address).find(|ban| ban.covers(version, commit)) else { return Ok(()) };
        Err(Forbidden::Denied { rule: ban.text.clone(), place: ban.place.clone() })
    }

    pub fn has_bans(&self, address: &Address) -> bool {
        self.bans(address).next().is_some()
    }

    /// Whether [`Self::check`] needs to know the commit.
    pub fn bans_commits(&self, address: &Address) -> bool {
        self.bans(address).any(Ban::may_be_commit)
    }

    /// The addresses that have a `deny` list, each with the place of that. Those of git modules are for display.
    pub fn banned_addresses(&self) -> impl Iterator<Item = (Address, &Place)> {
        let lists = self.blocks.iter().filter_map(|(selector, block)| Some((selector, &block.bans.first()?.place)));
        lists.flat_map(|(selector, place)| selector.addresses().into_iter().map(move |address| (address, place)))
    }

    /// The places, as [`Self::banned_addresses`] has them, of the lists that apply to an address.
    pub fn lists_for(&self, address: &Address) -> impl Iterator<Item = &Place> {
        self.blocks_against(address).filter_map(|block| Some(&block.bans.first()?.place))
    }

    /// Whether any git module may be forbidden.
    pub fn restricts_git(&self) -> bool {
        self.allow.is_some() || self.banned_addresses().any(|(address, _)| address.is_git())
    }

    /// That of the most specific block that has one, or else of the top level. `None` if there is no wait.
    pub fn minimum_age(&self, address: &Address) -> Option<&MinimumAge> {
        let own = self.blocks_of(address).filter_map(|block| block.minimum_age.as_ref()).last();
        // A block for what may be another repository can only lengthen the wait.
        let others = self.blocks_against(address).filter_map(|block| block.minimum_age.as_ref());
        own.or_else(|| others.chain(&self.minimum_age).max_by_key(|age| age.duration())).filter(|age| !age.is_zero())
    }

    /// Those of all matching blocks, so that a more specific block cannot lift a ban by accident.
    fn bans(&self, address: &Address) -> impl Iterator<Item = &Ban> {
        self.blocks_against(address).flat_map(|block| &block.bans)
    }

    /// Like [`Self::blocks_of`], with those for any other URL that a git repository may have.
    fn blocks_against(&self, address: &Address) -> impl Iterator<Item = &Block> {
        let Address::Git(git) = address else { return self.blocks_of(address).collect::<Vec<_>>().into_iter() };
        let own = identity(git);
        let is_same =
            |selector: &Selector| matches!(selector, Selector::Exact(Address::Git(it)) if identity(it) == own);
        self.blocks
            .iter()
            .filter(|(selector, _)| is_same(selector))
            .map(|(_, block)| block)
            .collect::<Vec<_>>()
            .into_iter()
    }

    fn blocks_of(&self, address: &Address) -> impl Iterator<Item = &Block> {
        let selectors = (!self.blocks.is_empty()).then(|| Selector::matching(address));
        selectors.into_iter().flatten().filter_map(|selector| self.blocks.get(&selector))
    }
}
