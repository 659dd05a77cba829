//! Which repository has a registry's copies from Terraform's registry, where the template does not tell the two registries apart.
//!
//! They get one of their own, unless tofu has to find them with the template. But wherever some already are, the rest go too.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use model::{Address, Version};
use oci::{ReadOnlyTarget, Recent};

use crate::error::Error;
use crate::identity;

/// A server must notice a repository that is made while it runs.
const LIFETIME: Duration = Duration::from_mins(1);
const CONCURRENT_READS: usize = 8;

/// The two repositories that an address may be in.
pub(super) struct Names {
    pub(super) own: String,
    /// The one that the template gives, which is also that of tofu's copies.
    pub(super) shared: String,
}

pub(crate) struct Homes {
    /// Whether what another program has pushed, and so does not state its registry, counts as Terraform's.
    pub(super) adopts_unmarked: bool,
    read_by_tofu: Mutex<BTreeSet<Address>>,
    /// `true` for the shared repository.
    found: Recent<Address, Option<bool>>,
}

impl Homes {
    pub(super) fn new(adopts_unmarked: bool) -> Self {
        Self { adopts_unmarked, read_by_tofu: Mutex::default(), found: Recent::new(LIFETIME) }
    }

    pub(crate) fn note_read_by_tofu(&self, addresses: BTreeSet<Address>) {
        self.read_by_tofu.lock().unwrap().extend(addresses);
    }

    /// Where the address belongs if the registry has nothing of it yet.
    pub(super) fn for_new(&self, address: &Address, names: Names) -> String {
        if self.read_by_tofu.lock().unwrap().contains(address) { names.shared } else { names.own }
    }

    pub(super) async fn find(
        &self,
        open: impl Fn(&str) -> Result<Arc<dyn ReadOnlyTarget>, Error>,
        address: &Address,
        names: Names,
    ) -> Result<String, Error> {
        let look = async {
            if !versions(&*open(&names.own)?).await?.is_empty() {
                return Ok(Some(false));
            }
            Ok::<_, Error>(self.has_copy(&*open(&names.shared)?, address).await?.then_some(true))
        };
        Ok(match self.found.memo().try_get(address.clone(), look).await? {
            Some(true) => names.shared,
            Some(false) => names.own,
            None => self.for_new(address, names),
        })
    }

    /// Any version counts, since the repository may have tofu's copies of others.
    async fn has_copy(&self, shared: &dyn ReadOnlyTarget, address: &Address) -> Result<bool, Error> {
        let is_copy = |version: Version| async move {
            match shared.tagged(&version.tag()).await {
                Ok(Some(manifest)) => {
                    Ok(identity::read(&manifest).map_or(self.adopts_unmarked, |(stated, _)| stated == *address))
                }
                Ok(None) | Err(oci::Error::Invalid { .. } | oci::Error::Damaged { .. }) => Ok(false),
                Err(error) => Err(Error::from(error)),
            }
        };
        let newest_first = versions(shared).await?.into_iter().rev();
        stream::iter(newest_first).map(is_copy).buffered(CONCURRENT_READS).try_any(async |is_copy| is_copy).await
    }
}

/// A login may be limited to the repositories that exist. If a denial has another cause, the next request reports that.
async fn versions(repository: &dyn ReadOnlyTarget) -> Result<BTreeSet<Version>, Error> {
    match repository.tags().await {
        Err(oci::Error::Refused(refusal)) if refusal.is_denial() && !refusal.login_rejected => Ok(BTreeSet::new()),
        tags => Ok(tags?.iter().filter_map(|tag| Version::from_tag(tag)).collect()),
    }
}
