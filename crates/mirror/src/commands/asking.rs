//! The source of a command that chooses versions for lock files, and writes to no store: a mirror, or the origins.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use logins::Side;
use model::StoreLocation;
use oci::{Access, BundleWriter};

use super::consult::server_for_modules;
use super::pipeline;
use crate::acquire::{Acquirer, Relocking, Upgrades};
use crate::cache::Cache;
use crate::context::Context;
use crate::error::Error;
use crate::project_lock::Lock;
use crate::resolve::{Need, Resolution};
use crate::sources::{Source, Store};

#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Mirror(&'a StoreLocation),
    /// With the project's mirror, if there is one. It is asked for what the origins do not have.
    Origins(Option<&'a StoreLocation>),
}

pub(super) struct Asked<'a> {
    context: &'a Context,
    pub(super) cache: Cache,
    pub(super) source: Source,
    /// A network mirror has no modules, but its server may.
    server: Option<Source>,
    origins: Option<ForOrigins>,
}

struct ForOrigins {
    /// An empty destination, to which every version is new. So the waiting period and the cache apply as in `publish`.
    nowhere: Store,
    mirror: Option<Source>,
}

impl<'a> Asked<'a> {
    pub(super) async fn open(context: &'a Context, ask: Ask<'_>, set: &Resolution) -> Result<Self, Error> {
        let open = |from| Source::open(context, from, Side::OnlyRegistry);
        let (source, server, origins) = match ask {
            Ask::Mirror(from) => (open(Some(from))?, server_for_modules(context, from, set).await, None),
            Ask::Origins(mirror) => {
                let origins = ForOrigins {
                    nowhere: Store::NewBundle(BundleWriter::new(HashMap::new())),
                    // It need not exist yet.
                    mirror: mirror.and_then(|mirror| open(Some(mirror)).ok()),
                };
                (open(None)?, None, Some(origins))
            }
        };
        Ok(Self { context, cache: pipeline::cache(context, Access::Push), source, server, origins })
    }

    pub(super) fn for_providers(&self, lock: Option<Arc<Lock>>, set: &Resolution) -> Acquirer<'_> {
        let mut acquirer = self.acquirer(&self.source, lock, Upgrades::None);
        if let Some(kept) = &mut acquirer.relocking.kept {
            let locked = |need: &Need| Some((need.address.clone(), need.lock_entry()?.version.clone()));
            kept.extend(set.roots.iter().flat_map(|it| it.needs.iter().chain(&it.unused)).filter_map(locked));
        }
        acquirer
    }

    pub(super) fn for_modules(&self, lock: Option<Arc<Lock>>, upgrades: Upgrades) -> Acquirer<'_> {
        self.acquirer(self.server.as_ref().unwrap_or(&self.source), lock, upgrades)
    }

    fn acquirer<'s>(&'s self, source: &'s Source, lock: Option<Arc<Lock>>, upgrades: Upgrades) -> Acquirer<'s> {
        let origins = self.origins.as_ref();
        let mut acquirer = Acquirer::new(self.context, &self.cache, source, origins.map(|it| &it.nowhere));
        let mirror = origins.and_then(|it| it.mirror.as_ref()?.store());
        acquirer.relocking = Relocking { upgrades, kept: origins.map(|_| HashSet::new()), mirror };
        acquirer.lock = lock;
        acquirer
    }
}
