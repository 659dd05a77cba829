//! What `lock` and `upgrade` are asked to do.

use crate::acquire::Upgrades;

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate flag")]
pub struct LockOptions {
    pub upgrades: Upgrades,
    pub migrate: bool,
    /// Writes nothing, and fails if something would be written.
    pub check: bool,
    /// Takes each `h1:` hash from the mirror's unsigned metadata.
    pub trust_mirror: bool,
    /// Removes entries that nothing requires, even if something that cannot be read may need them.
    pub remove_unused: bool,
    /// The fingerprints of keys that may sign a provider which is locked to others.
    pub accepted_keys: Vec<String>,
    /// Downloads no provider whose version stays, and so adds no hash to its entry.
    pub keeps_hashes: bool,
}
