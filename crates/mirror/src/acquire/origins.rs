//! Tells apart the origins that an address can stand for, so that what one of them gave never answers for another.
//!
//! Nor does what one project was given: a release may have been withdrawn or rebuilt since. Another project asks the
//! origin itself, and shares only the zips whose URL and digest are still the same.

use std::path::PathBuf;

use model::Address;
use oci::{Digest, Memo};

use crate::cache::Cache;
use crate::context::Context;
use crate::error::Error;

pub(super) struct Origins<'a> {
    context: &'a Context,
    cache: &'a Cache,
    known: Memo<Address, Digest>,
    /// git's rules, by the folder that they apply in.
    rewrites: Memo<PathBuf, String>,
}

impl<'a> Origins<'a> {
    pub(super) fn new(context: &'a Context, cache: &'a Cache) -> Self {
        Self { context, cache, known: Memo::default(), rewrites: Memo::default() }
    }

    /// A digest of the project, the address and all that redirects it. `None` if the cache is not shared. It makes no request.
    pub(super) async fn of(&self, address: &Address) -> Result<Option<Digest>, Error> {
        if !self.cache.is_shared() {
            return Ok(None);
        }
        let find = async {
            let service = self.service(address)?;
            // A registry module is usually in git too.
            let rewrites = if address.is_module() { self.rewrites(address).await? } else { String::new() };
            let project = self
                .context
                .config
                .project
                .as_ref()
                .map_or_else(|| estate::real_path(".".as_ref()), |it| it.real_folder.clone());
            let project = project.display();
            Ok::<_, Error>(Digest::of(format!("{project}\n{address}\n{service}\n{rewrites}").as_bytes()))
        };
        self.known.try_get(address.clone(), find).await.map(Some)
    }

    /// The URL that replaces the usual one, or nothing.
    fn service(&self, address: &Address) -> Result<String, Error> {
        let id = match address {
            Address::Provider(_) => "providers.v1",
            Address::Module(_) => "modules.v1",
            Address::Git(_) => return Ok(String::new()),
            Address::Tofu => {
                let url = self.context.config.settings.tofu.as_ref().and_then(|tofu| tofu.url.as_ref());
                return Ok(url.map(ToString::to_string).unwrap_or_default());
            }
        };
        let services = self.context.user().cli_config()?.hosts.get(&address.hostname());
        Ok(services.map(|all| format!("at {}", all.get(id).map_or("", String::as_str))).unwrap_or_default())
    }

    async fn rewrites(&self, address: &Address) -> Result<String, Error> {
        let network = &self.context.network;
        let folder = network.callers.folder_of(address);
        let read = async {
            let rules = git::url_rewrites(&network.client, &folder, self.cache.staging()?.scratch_folder()?).await?;
            Ok(Vec::from_iter(rules).join("\n"))
        };
        self.rewrites.try_get(folder.clone(), read).await
    }
}
