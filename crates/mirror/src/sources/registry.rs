//! An OCI registry, and the repository that each address has in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use logins::{Logins, Side};
use model::{Address, Program, Template};
use oci::{Access, PullThrough, ReadOnlyTarget, Registries};

use super::homes::{Homes, Names};
use crate::context::Context;
use crate::error::{Error, Usage};

pub(crate) struct Registry {
    pub(crate) client: Arc<Registries>,
    pub(crate) logins: Arc<Logins>,
    /// If this is set, reads go through it.
    pub(crate) cache: Option<PullThrough>,
    pub(crate) providers: Template,
    pub(crate) modules: Template,
    pub(crate) homes: Homes,
}

impl Registry {
    pub(crate) fn open(context: &Context, template: &Template, side: Side, access: Access) -> Result<Self, Error> {
        let (config, network) = (&context.config, &context.network);
        let logins = Arc::new(Logins::new(&network.user, template.host(), side)?);
        let mut settings = config.registry;
        // A blob that goes from one registry to another is no faster than its one upload connection.
        settings.parallel_ranges &= side == Side::OnlyRegistry;
        let client = Arc::new(Registries::new(network.client.clone(), logins.clone(), settings, access));
        // With two registries, `--modules-to` applies to the destination.
        let modules = config.settings.modules_to.as_ref().filter(|_| side != Side::SecondRegistry);
        let modules = modules.cloned().unwrap_or_else(|| template.for_modules());
        let adds = matches!(access, Access::Push | Access::Preview);
        let homes = Homes::new(!adds || config.default_program() == Program::Terraform);
        Ok(Self { client, logins, cache: None, providers: template.clone(), modules, homes })
    }

    /// The same registry with the same login, read through `cache`.
    pub(crate) fn through(&self, cache: PullThrough) -> Self {
        let Self { client, logins, providers, modules, homes, .. } = self;
        let (client, logins, providers, modules) = (client.clone(), logins.clone(), providers.clone(), modules.clone());
        Self { client, logins, cache: Some(cache), providers, modules, homes: Homes::new(homes.adopts_unmarked) }
    }

    pub(super) fn reader(&self, repository: &str) -> Result<Arc<dyn ReadOnlyTarget>, Error> {
        let remote = self.client.repository(repository)?;
        Ok(match &self.cache {
            Some(cache) => cache.repository(remote),
            None => remote,
        })
    }

    pub(crate) async fn repository_name(&self, address: &Address) -> Result<String, Error> {
        match self.names(address)? {
            (shared, Some(own)) => self.homes.find(|name| self.reader(name), address, Names { own, shared }).await,
            (only, None) => Ok(only),
        }
    }

    /// The repository that the address gets if the registry has nothing of it yet.
    pub(crate) fn new_repository_name(&self, address: &Address) -> Result<String, Error> {
        Ok(match self.names(address)? {
            (shared, Some(own)) => self.homes.for_new(address, Names { own, shared }),
            (only, None) => only,
        })
    }

    /// The name that the template gives, and for a copy from Terraform's registry the one that it may have instead.
    pub(crate) fn names(&self, address: &Address) -> Result<(String, Option<String>), Error> {
        let template = self.template(address);
        let own = template.for_terraform().filter(|_| address.is_terraforms());
        let name =
            |template: &Template| template.repository(address).map_err(|error| Error::from(Usage::InvalidName(error)));
        Ok((name(template)?, own.as_ref().map(name).transpose()?))
    }

    /// Stops using logins. If there is one for any of its repositories, this changes nothing and returns `false`.
    pub(crate) async fn make_anonymous(&self) -> bool {
        for template in [&self.providers, &self.modules].map(ToString::to_string) {
            let fixed = template.split('$').next().and_then(|start| start.rsplit_once('/')).unwrap_or_default().0;
            if self.logins.has_login_below(fixed).await {
                return false;
            }
        }
        self.logins.stay_anonymous();
        true
    }

    fn template(&self, address: &Address) -> &Template {
        if matches!(address, Address::Module(_)) { &self.modules } else { &self.providers }
    }
}

/// The template, and then the one for the copies that only Terraform reads, if that differs.
pub(crate) fn with_terraforms(template: &Template) -> impl Iterator<Item = Template> + use<> {
    [template.clone()].into_iter().chain(template.for_terraform())
}

/// Rejects the `addresses` that `name` gives one repository, or no valid name. Git modules share theirs.
pub fn check_names<'a>(
    addresses: impl IntoIterator<Item = &'a Address>,
    name: impl Fn(&Address) -> Result<String, Error>,
) -> Result<(), Error> {
    let mut owners = BTreeMap::new();
    for second in addresses {
        let repository = name(second)?;
        let is_other = |first: &&Address| *first != second && !(first.is_git() && second.is_git());
        if let Some(first) = owners.insert(repository.clone(), second).filter(is_other) {
            return Err(Usage::SharedRepository { first: first.clone(), second: second.clone(), repository }.into());
        }
    }
    Ok(())
}
